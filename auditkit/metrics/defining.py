"""`@metric`: register a builder of statistics, and make it a public function of arrays."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Parameter, signature
from typing import Any, TypeVar

from auditkit.data.arrays import sample_from
from auditkit.data.sample import Sample, Task, Uses
from auditkit.errors import UndefinedMetric
from auditkit.metrics.custom import UserMetric
from auditkit.metrics.registry import BUILDERS, METRICS, Metric, build_named, get
from auditkit.metrics.statistic import Statistic

Result = TypeVar("Result")
Keywords = dict[str, Any]


def metric(**declared: Any) -> Callable[[Callable[..., Statistic]], Callable[..., float]]:
    """Declare a metric by the fields of `Metric`. The builder's keywords are its options."""

    def register(builder: Callable[..., Statistic]) -> Callable[..., float]:
        name = builder.__name__
        BUILDERS[name] = builder
        METRICS[name] = Metric(name=name, build=partial(build_named, name), **declared)

        def run(y: Any, output: Any, options: Keywords, about_rows: Keywords) -> float:
            chosen = get(name, **options)
            return _value_or_warning(chosen, sample_for(chosen, y, output, **about_rows))

        return on_arrays(builder, declared["tasks"], declared["uses"], run)

    return register


def on_arrays(
    of_sample: Callable[..., Any],
    tasks: Sequence[Task],
    uses: Uses,
    run: Callable[[Any, Any, Keywords, Keywords], Result],
) -> Callable[..., Result]:
    """Give `run(y, output, options, about_rows)` a function's name, docstring and options."""
    leading, about_rows = _row_parameters(tasks, uses)
    options = list(signature(of_sample).parameters.values())[1:]
    public = signature(run).replace(parameters=[*leading, *options, *about_rows])

    @wraps(of_sample)
    def function(*args: Any, **kwargs: Any) -> Result:
        given = dict(public.bind(*args, **kwargs).arguments)
        *_, y, output = None, *(given.pop(parameter.name) for parameter in leading)
        chosen = {option.name: given.pop(option.name, None) for option in options}
        return run(y, output, {k: v for k, v in chosen.items() if v is not None}, given)

    vars(function)["__signature__"] = public
    return function


def _row_parameters(tasks: Sequence[Task], uses: Uses) -> tuple[list[Parameter], list[Parameter]]:
    leading = ["y", "predictions" if uses == "predictions" else "scores"]
    keywords = ["sample_weight", "counts"]
    if "binary" in tasks:
        keywords += ["pos_label", "classes"] + ["threshold"] * (uses == "predictions")
    if "ranking" in tasks:
        keywords += ["query"]
    if tasks == ("ranking",):
        leading[0] = "relevance"
    if tasks == ("density",):
        del leading[0]
    return (
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in leading],
        [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in keywords],
    )


def sample_for(metric: Metric, y: Any, output: Any, **about_rows: Any) -> Sample:
    """Read a caller's arrays as this metric needs them."""
    uses = metric.build.uses if isinstance(metric.build, UserMetric) else metric.uses
    return sample_from(
        y,
        output,
        tasks=metric.tasks,
        uses=uses,
        symmetric=metric.symmetric,
        usual_threshold=metric.usual_threshold,
        **about_rows,
    )


def _value_or_warning(metric: Metric, sample: Sample) -> float:
    try:
        statistic = metric.statistic(sample)
    except UndefinedMetric as reason:
        warnings.warn(f"{metric.name} is undefined. {reason}", RuntimeWarning, stacklevel=4)
        return float("nan")
    if statistic.note:
        warnings.warn(f"{metric.name}: {statistic.note}", RuntimeWarning, stacklevel=4)
    return statistic.value
