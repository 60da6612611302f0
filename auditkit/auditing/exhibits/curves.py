"""Exhibits of the predictions, each test row counted once. No point stands for a single row."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.blocks import in_pieces, mapped, summed, weighted_mean
from auditkit.data.sample import Array, Sample
from auditkit.errors import UndefinedMetric
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics import curves
from auditkit.metrics.calibration import reliability_curve
from auditkit.metrics.metric import require_output
from auditkit.metrics.ordering import at_ranks, quantiles
from auditkit.metrics.outlines import outline

_POINTS = 150
_STEPS = 5000
_THRESHOLDS = 51
_BINS = 20
_FEWEST_PER_BIN = 10
_MOST_CLASSES = 12


def roc(evaluation: Evaluation) -> pd.DataFrame:
    return _thinned(curves.roc_curve(outline(evaluation.out_of_fold, _STEPS)))


def precision_recall(evaluation: Evaluation) -> pd.DataFrame:
    return _thinned(curves.precision_recall_curve(outline(evaluation.out_of_fold, _STEPS)))


def scores(evaluation: Evaluation) -> pd.DataFrame:
    return curves.score_histogram(evaluation.out_of_fold, bins=_BINS)


def reliability(evaluation: Evaluation) -> pd.DataFrame:
    require_output("It", "probabilities", evaluation.out_of_fold)
    return reliability_curve(evaluation.out_of_fold)


def thresholds(evaluation: Evaluation) -> pd.DataFrame:
    sample = evaluation.out_of_fold
    low, high = (0, 1) if sample.has_unit_scores else (sample.scored.min(), sample.scored.max())
    # Rounding makes a threshold that reads 0.3 flag a score of 0.3.
    grid = np.array([float(f"{cut:.12g}") for cut in np.linspace(low, high, _THRESHOLDS)])
    table = curves.threshold_table(sample, thresholds=grid)
    return table[["threshold", "precision", "recall", "specificity"]]


def classes(evaluation: Evaluation) -> pd.DataFrame:
    return curves.class_table(evaluation.out_of_fold).rename(index=str).reset_index()


def confusion(evaluation: Evaluation) -> dict[str, Any]:
    """Counts by actual class (lines) and prediction; the rarest of many classes are pooled."""
    matrix = curves.confusion_matrix(evaluation.out_of_fold)
    counts, names = matrix.to_numpy(), [str(label) for label in matrix.index]
    if is_pooled := len(names) > _MOST_CLASSES:
        order = np.argsort(-counts.sum(axis=1), kind="stable")
        kept = np.arange(_MOST_CLASSES)
        counts = np.add.reduceat(np.add.reduceat(counts[order][:, order], kept), kept, axis=1)
        names = [*(names[at] for at in order[: kept[-1]]), f"({len(names) - kept[-1]} others)"]
    return {"classes": names, "counts": counts, "is_pooled": is_pooled}


def residuals(evaluation: Evaluation) -> pd.DataFrame:
    """The mean residual and its 10% and 90% points, in equal bands of the prediction."""
    sample = _weighed(evaluation)
    bands = _bands(sample.predicted, min(len(sample) // _FEWEST_PER_BIN, _BINS))
    return pd.DataFrame(_residuals_of(sample.take(band)) for band in bands)


def _residuals_of(band: Sample) -> dict[str, float]:
    residual, mass = _residual(band), band.mass
    low, high = quantiles(residual, mass, [0.1, 0.9])
    return {
        "predicted": weighted_mean(band.predicted, mass),
        "residual": weighted_mean(residual, mass),
        "low": low,
        "high": high,
        "n": round(band.observations.sum()),
    }


def errors(evaluation: Evaluation) -> pd.DataFrame:
    """A histogram of the residuals."""
    sample = _weighed(evaluation)
    ends = [(each.min(), each.max()) for _, each in in_pieces(_residual, sample)]
    edges = np.histogram_bin_edges(ends, 2 * _BINS)
    binned = partial(np.histogram, bins=2 * _BINS, range=(edges[0], edges[-1]))
    mass = summed(lambda rows: binned(_residual(rows), weights=rows.mass)[0], sample)
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": mass / mass.sum()})


def _residual(sample: Sample) -> Array:
    return np.asarray(sample.y - sample.predicted)


def _weighed(evaluation: Evaluation) -> Sample:
    sample = evaluation.out_of_fold
    sample = sample if sample.mass.all() else sample.take(sample.mass > 0)
    if len(sample) < 2 * _FEWEST_PER_BIN:
        raise UndefinedMetric(f"It needs at least {2 * _FEWEST_PER_BIN} test rows.")
    return sample


def _bands(values: Array, most: int) -> Iterator[Array]:
    """The positions in each band. Ties share a band, so that row order draws no pattern."""
    ranks = np.arange(1, most) * (len(values) - 1) // most
    # Asked for together, these would keep and sort all the values between them.
    cuts = np.array([at_ranks(values, rank) for rank in ranks[:, None]])
    codes = mapped(lambda some: (some > cuts).sum(axis=0, dtype=np.uint8), values)
    return (band for code in range(most) if (band := np.flatnonzero(codes == code)).size)


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    """Points at even steps along a curve, with both of its ends and without its thresholds."""
    curve = curve.drop(columns="threshold")
    if len(curve) > _POINTS:
        length = curve.diff().abs().sum(axis=1).cumsum().to_numpy()
        steps = np.searchsorted(length, np.linspace(0, length[-1], _POINTS - 1))
        curve = curve.iloc[np.union1d(steps, [len(curve) - 1])]
    return curve.round(5)
