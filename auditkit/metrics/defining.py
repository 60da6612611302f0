"""`@metric`: register a builder of statistics, and make it a public function of arrays."""

import warnings
from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import Any

from auditkit.data.arrays import sample_from
from auditkit.data.sample import Sample
from auditkit.errors import InputError, UndefinedMetric
from auditkit.metrics.custom import UserMetric
from auditkit.metrics.registry import BUILDERS, METRICS, Metric, build_named, get
from auditkit.metrics.statistic import Statistic


def metric(**declared: Any) -> Callable[[Callable[..., Statistic]], Callable[..., float]]:
    """Declare a metric by the fields of `Metric`. The builder's keywords are its options."""

    def register(builder: Callable[..., Statistic]) -> Callable[..., float]:
        name = builder.__name__
        BUILDERS[name] = builder
        METRICS[name] = Metric(name=name, build=partial(build_named, name), **declared)
        leading, about_rows = _row_parameters(METRICS[name])
        options = list(signature(builder).parameters.values())[1:]
        public = Signature([*leading, *options, *about_rows], return_annotation=float)

        @wraps(builder)
        def function(*args: Any, **kwargs: Any) -> float:
            given = public.bind(*args, **kwargs).arguments
            arrays = [given.pop(parameter.name) for parameter in leading]
            chosen = get(name, **{p.name: given.pop(p.name) for p in options if p.name in given})
            y, output = arrays if len(arrays) == 2 else (None, *arrays)
            return value_or_nan(chosen, sample_for(chosen, y, output, **given))

        vars(function)["__signature__"] = public
        return function

    return register


def _row_parameters(metric: Metric) -> tuple[list[Parameter], list[Parameter]]:
    leading = ["y", "predictions" if metric.uses == "predictions" else "scores"]
    keywords = ["sample_weight", "counts"]
    if "binary" in metric.tasks:
        keywords += ["pos_label", "classes"] + ["threshold"] * (metric.uses == "predictions")
    if "ranking" in metric.tasks:
        keywords += ["query"]
    if metric.tasks == ("ranking",):
        leading[0] = "relevance"
    if metric.tasks == ("density",):
        del leading[0]
    return (
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in leading],
        [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in keywords],
    )


def sample_for(metric: Metric, y: Any, output: Any, **about_rows: Any) -> Sample:
    """Read a caller's arrays as this metric needs them."""
    uses = metric.build.uses if isinstance(metric.build, UserMetric) else metric.uses
    if uses is None and about_rows.get("threshold") is not None:
        raise InputError(
            f"A threshold is given, but {metric.name} is not known to take predicted labels. "
            "Wrap it as auditkit.metrics.get(function, uses='predictions')."
        )
    return sample_from(
        y, output, tasks=metric.tasks, uses=uses, symmetric=metric.symmetric, **about_rows
    )


def value_or_nan(metric: Metric, sample: Sample) -> float:
    """The metric's value, with a warning if it is undefined or leaves something out."""
    try:
        statistic = metric.statistic(sample)
    except UndefinedMetric as reason:
        warnings.warn(f"{metric.name} is undefined. {reason}", RuntimeWarning, stacklevel=3)
        return float("nan")
    if statistic.note:
        warnings.warn(f"{metric.name}: {statistic.note}", RuntimeWarning, stacklevel=3)
    return statistic.value
