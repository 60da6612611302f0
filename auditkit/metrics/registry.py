"""Finding a metric by name, with its options, or making one of a function."""

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from auditkit.data.labels import Labels
from auditkit.data.sample import Sample
from auditkit.errors import InputError, listing, suggestion
from auditkit.metrics import custom, grouping
from auditkit.metrics.metric import CLASSIFICATION, Metric
from auditkit.metrics.options import check_option
from auditkit.metrics.statistic import Statistic

__all__ = ["BUILDERS", "METRICS", "Metric", "MetricLike", "build_named", "get"]

MetricLike = str | Metric | Callable[..., Any]
METRICS: dict[str, Metric] = {}
BUILDERS: dict[str, Callable[..., Statistic]] = {}
_ALIASES = {
    "auc": "roc_auc",
    "map": "mean_average_precision",
    "precision@": "precision_at_k",
    "recall@": "recall_at_k",
    "sensitivity": "recall",
}
_NAME = re.compile(r"(?P<base>\w+)(@(?P<k>\d+))?(?P<options>\(.*\))?")


def get(metric: MetricLike, **options: Any) -> Metric:
    """Find a metric by name and set its options, or wrap a function or a scikit-learn scorer.

    Parameters
    ----------
    metric
        A name such as ``"f1"``, ``"ndcg@10"`` or ``"fbeta(beta=2)"``; a function of the labels
        and the model's output; or a scikit-learn scorer.
    **options
        The keywords of the metric's function, and `label` to score one class against the rest.
        For a function of your own: `name`, `direction`, `bounds` and `uses`.

    Examples
    --------
    >>> get("ndcg", k=10).name
    'ndcg@10'
    """
    name = getattr(metric, "__name__", "")
    if name in BUILDERS and getattr(metric, "__wrapped__", None) is BUILDERS[name]:
        metric = name
    if isinstance(metric, str):
        base, written = _parse(metric)
        return _configured(base, written | options)
    if isinstance(metric, Metric):
        return get(metric.name, **options) if options else metric
    if not callable(metric):
        raise InputError(
            f"The metric is {metric!r}. Pass a name such as 'roc_auc', a function or a scorer."
        )
    return _wrapped(metric, options)


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    match = _NAME.fullmatch(text.strip())
    base = match["base"].lower() if match else text
    options: dict[str, Any] = {}
    if match and match["k"]:
        base, options["k"] = _ALIASES.get(f"{base}@", base), int(match["k"])
    stem, _, suffix = base.rpartition("_")
    if suffix in ("macro", "micro", "weighted"):
        base, options["average"] = stem, suffix
    base = _ALIASES.get(base, base)
    if not match or base not in METRICS:
        raise InputError(f"There is no metric {text!r}. {suggestion(base, METRICS)}")
    if match["options"]:
        options |= _keywords(match["options"])
    return base, options


def _keywords(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise InputError(f"Cannot read the options {text}. Write them as in fbeta(beta=2).")


def _configured(base: str, options: dict[str, Any]) -> Metric:
    metric = METRICS[base]
    parameters = list(signature(BUILDERS[base]).parameters.values())[1:]
    known = [parameter.name for parameter in parameters] + ["label"] * ("binary" in metric.tasks)
    options = {key: value for key, value in options.items() if value is not None}
    if unknown := sorted(options.keys() - known):
        raise InputError(f"{base} has no option {listing(unknown)}. It has: {listing(known)}.")
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in options:
            raise InputError(
                f"{base} needs the option {parameter.name!r}. "
                f"Write it as {base}({parameter.name}=...)."
            )
    if not options:
        return metric
    options = {key: check_option(key, value) for key, value in sorted(options.items())}
    name = f"{base.removesuffix('_at_k')}@{options['k']}" if "k" in options else base
    if written := ", ".join(f"{key}={value!r}" for key, value in options.items() if key != "k"):
        name = f"{name}({written})"
    averages_labels = "average" in options and metric.uses == "predictions"
    return replace(
        metric,
        name=name,
        tasks=CLASSIFICATION if "label" in options else metric.tasks,
        symmetric=metric.symmetric or averages_labels or "label" in options,
        usual_threshold=options.get("risk", metric.usual_threshold),
        build=partial(build_named, base, **options),
    )


def build_named(base: str, sample: Sample, *, label: object = None, **options: Any) -> Statistic:
    """Run a built-in metric's builder. Reaching it by name keeps a Metric picklable."""
    if label is not None:
        position = Labels(sample.task, sample.classes).position(label)
        if position is None:
            raise InputError(f"There is no class {label!r}. {suggestion(label, sample.classes)}")
        sample = grouping.one_against_rest(sample, position)
    return BUILDERS[base](sample, **options)


def _wrapped(function: Callable[..., Any], options: dict[str, Any]) -> Metric:
    known = ("name", "direction", "bounds", "uses")
    if unknown := sorted(options.keys() - known):
        raise InputError(
            f"A function has no option {listing(unknown)}, only {listing(known)}. "
            "Bind its own arguments with functools.partial."
        )
    options = {key: check_option(key, value) for key, value in options.items()}
    build = custom.UserMetric(function, options.get("uses"))
    direction = options.get("direction", "lower" if build.is_lower_better else "higher")
    return Metric(
        name=options.get("name", build.name),
        direction=direction,
        bounds=options.get("bounds", (-np.inf, np.inf)),
        tasks=("binary", "multiclass", "regression", "ranking", "density"),
        uses=build.uses or ("predictions" if build.prefers_predictions else "scores"),
        is_loss="bounds" not in options and (direction == "lower" or build.is_negated),
        build=build,
    )
