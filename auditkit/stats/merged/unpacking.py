"""From a finished Tally to the Cells of one of its models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditkit.data.sample import Array, Sample
from auditkit.stats.merged.cells import Cells
from auditkit.stats.merged.tally import Tally


def cells_of(tally: Tally, model: int, held: tuple[Sample, Array], centre: float) -> Cells:
    """`held` is the sampled rows and their groups. Targets were tallied less their `centre`."""
    assert tally.cells is not None
    like, table = held[0], tally.cells.to_pandas().sort_values(tally.keys, ignore_index=True)
    own = table[[f"{name} {model}" for name in ("sum", "low", "high")]].assign(mass=table["mass"])
    own.columns = ["sum", "low", "high", "mass"]
    means = np.clip(own["sum"] / own["mass"], own["low"], own["high"]).to_numpy()
    if like.classes or "bin 1" in table:
        # The rows of a bin must tie, or the noise in their cells' means would pass for an order.
        bins = own.groupby(
            [table[key] for key in (f"bin {model}", f"tenth {model}") if key in table]
        )
        how = {"sum": "sum", "low": "min", "high": "max", "mass": "sum"}
        own = pd.DataFrame({name: bins[name].transform(each) for name, each in how.items()})
    low, high, counts = own["low"].to_numpy(), own["high"].to_numpy(), table["n"].to_numpy()
    values = np.clip((own["sum"] / own["mass"]).to_numpy(), low, high)
    cells = Cells(
        like.task,
        table["y"].to_numpy() if like.classes else np.zeros(len(table)),
        None if like.scores is None else values,
        classes=like.classes,
        weights=None if like.weights is None else table["mass"].to_numpy() / counts,
        counts=counts,
        entities=pd.factorize(table["entity"])[0] if "entity" in table else None,
        groups=table["group"].to_numpy(),
        low=low,
        high=high,
        means=means,
        squares=_mean(table, f"sum squares {model}"),
        logs=_mean(table, f"sum logs {model}"),
        held=held,
        pools_entities=tally.pools_entities,
    )
    if like.task == "regression":
        return _with_targets(cells, table, values, centre)
    if not like.classes:
        return cells
    predicted = table[f"prediction {model}"].to_numpy()
    if like.task == "multiclass" and like.scores is not None:
        # Only how sure the model was is kept, as a margin that grows with it.
        is_top = predicted[:, None] == np.arange(len(like.classes))
        cells = replace(cells, scores=is_top * (values - values.min())[:, None])
    return replace(cells, predictions=None if predicted.min() < 0 else predicted)


def _mean(table: pd.DataFrame, total: str) -> Array | None:
    return (table[total] / table["mass"]).to_numpy() if total in table else None


def _with_targets(cells: Cells, table: pd.DataFrame, errors: Array, centre: float) -> Cells:
    """Split each cell in two, either side of its mean target, so that its variance is kept."""
    mean, square = ((table[name] / table["mass"]).to_numpy() for name in ("sum y", "sum y²"))
    counts = table["n"].to_numpy()
    variance = np.where(square - mean**2 > 1e-14 * square, square - mean**2, 0)
    fewer = counts // 2
    odds = np.sqrt(fewer / (counts - fewer))
    above = np.divide(np.sqrt(variance), odds, out=np.zeros(len(odds)), where=fewer > 0)
    y = centre + np.concatenate([mean - np.sqrt(variance) * odds, mean + above])
    twice, counts = np.tile(np.arange(len(counts)), 2), np.concatenate([counts - fewer, fewer])
    both = replace(cells.take(twice), y=y, predictions=y + errors[twice], counts=counts)
    return replace(both.take(counts > 0), rows=None)
