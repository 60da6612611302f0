"""Which alarms of a peer name which flaw. Where there is doubt, the peer gets the credit.

What counts as an alarm is the first line of each module in `tools`.
"""

from collections.abc import Collection, Iterable

from benchmarks.detection.peers.exchange import Alarm

IN_COLUMNS = (
    "target-encoding-leak",
    "identifier-leak",
    "leaky-feature",
    "suspect-reliance",
    "confounder-shortcut",
)
COPIES = ("duplicate-rows", "near-duplicates", "resampled-before-split")
LEAKS = (*IN_COLUMNS, *COPIES, "entity-overlap", "temporal-leak", "preprocessing-leak")

NAMES: dict[str, dict[str, tuple[str, ...]]] = {
    "deepchecks": {
        "FeatureLabelCorrelation": IN_COLUMNS,
        "FeatureLabelCorrelationChange": IN_COLUMNS,
        "IdentifierLabelCorrelation": ("identifier-leak", "entity-overlap", "temporal-leak"),
        "DataDuplicates": COPIES,
        "TrainTestSamplesMix": COPIES,
        "IndexTrainTestLeakage": ("entity-overlap",),
        "DateTrainTestLeakageDuplicates": ("temporal-leak",),
        "DateTrainTestLeakageOverlap": ("temporal-leak",),
        "WeakSegmentsPerformance": ("weak-slice", "subgroup-gap"),
        "TrainTestPerformance": ("overfitting", "no-skill", "performance-decay"),
        "BoostingOverfit": ("overfitting",),
        "SimpleModelComparison": ("no-skill", "misleading-metric"),
        "RocReport": ("no-skill",),
        "DatasetsSizeComparison": ("small-test-set",),
        "FeatureDrift": ("covariate-shift",),
        "MultivariateDrift": ("covariate-shift",),
        "LabelDrift": ("label-shift",),
    },
    "skore": {
        "SKD001": ("overfitting", "no-skill", "performance-decay"),
        "SKD002": ("no-skill", "misleading-metric"),
        "SKD004": ("misleading-metric",),
        "SKD005": ("misleading-metric",),
        "SKD011": (*IN_COLUMNS, "preprocessing-leak"),
        "SKD013": ("temporal-leak",),
    },
    "tabaudit": {
        "leakage": IN_COLUMNS,
        "duplicates": COPIES,
        "imbalance": ("misleading-metric", "small-test-set"),
        "label_noise": ("weak-slice",),
    },
    "targetleak": {
        "target-proxy": IN_COLUMNS,
        "suspiciously-predictive": IN_COLUMNS,
        "pure-categories": IN_COLUMNS,
        "missingness-leak": IN_COLUMNS,
        "suspicious-name": IN_COLUMNS,
        "identifier-like": IN_COLUMNS,
        "group-overlap": (*IN_COLUMNS, "entity-overlap", "temporal-leak"),
        "duplicate-rows": COPIES,
        "train-test-contamination": COPIES,
        "temporal-column": ("temporal-leak",),
        "too-good-to-be-true": LEAKS,
        "inverted-split": ("preprocessing-leak",),
        "overfitting": ("overfitting", "no-skill", "performance-decay"),
        "underfitting": ("no-skill",),
    },
}


def covered_by(peer: str) -> set[str]:
    """The flaws that the peer has a check for."""
    return {flaw for flaws in NAMES[peer].values() for flaw in flaws}


def naming(peer: str, alarms: Iterable[Alarm], flaw: str, planted: Collection[str]) -> set[str]:
    """The checks whose alarms name the flaw.

    Where the flaw is a column, an alarm that points only at other columns does not. One planted
    column is enough, and so is pointing at none.
    """
    return {
        alarm.check
        for alarm in alarms
        if flaw in NAMES[peer].get(alarm.check, ())
        and (flaw not in IN_COLUMNS or not alarm.columns or set(alarm.columns) & set(planted))
    }
