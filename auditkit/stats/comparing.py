"""`compare`: whether one model is really better than another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from auditkit.data.sample import Sample
from auditkit.errors import InputError, listing
from auditkit.metrics.defining import sample_for
from auditkit.metrics.registry import Metric, MetricLike, get
from auditkit.stats.merged.columns import any_dask, samples_of_series
from auditkit.stats.results import Comparison
from auditkit.stats.verdicts import compare_samples


def compare(
    y: Any,
    scores: Mapping[str, Any],
    *,
    metric: MetricLike = "roc_auc",
    margin: float | None = None,
    pos_label: object = None,
    classes: Sequence[object] | None = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    entity: Any = None,
    query: Any = None,
    fold: Any = None,
    row: Any = None,
    paired: bool = True,
    method: str = "auto",
    n_resamples: int = 1000,
    seed: int = 0,
) -> Comparison:
    """Compare models with a baseline on the same rows.

    With three or more models, intervals and p-values hold for all of them at once.

    Parameters
    ----------
    scores
        Each model's output, by name. The first is the baseline.
    margin
        The largest difference that would not matter. Needed to conclude "equivalent".
    fold
        Each row's cross-validation fold. The error then comes from the spread over folds.
    row
        Each row's identity, where repeated cross-validation scores it several times.
    paired
        False if each output is for rows of its own, such as train and test rows. `y`,
        `sample_weight` and `counts` are then given by name too.
    y, metric, pos_label, classes, threshold, sample_weight, counts, entity, query
        As for `estimate`.
    method, n_resamples, seed
        As for `estimate`.

    Returns
    -------
    Comparison
        `estimates[name]`, and `differences[name]`, which is the model minus the baseline.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, noise = rng.integers(0, 2, 500), rng.normal(size=500)
    >>> compare(y, {"old": y + noise, "new": 2 * y + noise}).differences["new"].verdict
    'better'
    """
    chosen = get(metric)
    outputs = _outputs(scores)
    if margin is not None and not (isinstance(margin, Real) and 0 < margin < np.inf):
        raise InputError(f"The margin is {margin!r}. Pass the largest gap that does not matter.")
    groups = {"entity": entity, "query": query, "fold": fold, "row": row}
    shared = {"pos_label": pos_label, "classes": classes, "threshold": threshold, **groups}
    own = {"y": y, "sample_weight": sample_weight, "counts": counts}
    if not any_dask(outputs, shared, own):
        samples = [_sample(name, chosen, out, shared, own, paired) for name, out in outputs.items()]
    elif paired:
        about = shared | own
        samples = samples_of_series(chosen, [*outputs.values()], about, seed)
    else:
        raise InputError("With paired=False, pass arrays: compute() the Dask Series first.")
    if not paired:
        samples = _kept_apart(samples, groups)
    named = dict(zip(outputs, samples, strict=True))
    return compare_samples(named, chosen, margin, method, n_resamples, seed)


def _outputs(scores: Any) -> dict[str, Any]:
    if not hasattr(scores, "keys") or len(dict(scores)) < 2:
        raise InputError(
            "There must be two or more models to compare. Pass scores={'old': a, 'new': b}."
        )
    return dict(scores)


def _sample(
    name: str,
    metric: Metric,
    output: Any,
    shared: dict[str, Any],
    own: dict[str, Any],
    paired: bool,
) -> Sample:
    if not paired:
        for key, value in own.items():
            if value is not None and not (isinstance(value, Mapping) and name in value):
                raise InputError(f"With paired=False, pass {key} by name: {{{name!r}: ...}}.")
        own = {key: None if value is None else value[name] for key, value in own.items()}
    try:
        return sample_for(metric, output=output, **own, **shared)
    except InputError as error:
        raise InputError(f"For {name!r}: {error}") from None


def _kept_apart(samples: list[Sample], groups: dict[str, Any]) -> list[Sample]:
    if given := [key for key, value in groups.items() if value is not None]:
        raise InputError(f"With paired=False the rows differ, so leave out {listing(given)}.")
    starts = np.cumsum([0, *map(len, samples)])
    return [
        replace(sample, rows=start + np.arange(len(sample)))
        for sample, start in zip(samples, starts, strict=False)
    ]
