from collections.abc import Iterator

from auditkit.checks.check import check
from auditkit.checks.scopes import Scope, all_counted
from auditkit.checks.signal import Signal
from auditkit.checks.wording import share, the_split_leaves
from auditkit.data.partitions.matching import Overlap
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.repairs.grouping import KeepTogether
from auditkit.evaluation.splits import crossing_rows

_PARTED = "The sample holds only some rows of each entity, so a refit may understate the price."
_SCOPE = Scope(
    doubt=lambda e: _PARTED if e.roles.entity and not e.census.has_whole_entities else None,
    counted=lambda e, sample: all_counted(sample) if e.census.entities else None,
)


# Studies of people often have only dozens of them, so this test gets a larger share of the budget.
@check(
    family="contamination",
    stage="rows",
    about="data",
    needs=("train", "entity"),
    alpha=0.01,
    scope=_SCOPE,
)
def entity_overlap(evaluation: Evaluation) -> Iterator[Signal]:
    """Is one patient, user or device on both sides of the split, and does it matter?

    Why it matters
    --------------
    A model can score well by recognising a patient instead of a disease.

    How it decides
    --------------
    It scores the model again with each entity on one side only, and warns if the score falls
    significantly, by at least the price floor. Overlap that costs less is information. Any
    overlap fails once `deployment` is declared to meet new entities.

    When it is acceptable
    ---------------------
    The model will serve only entities that it has already seen.

    How to fix
    ----------
    Keep each entity on one side of the split, as `auditkit.LeakFreeSplit(entity=...)` does.
    """
    column, entities = evaluation.roles.entity, evaluation.entities
    assert column is not None
    assert entities is not None
    shared = crossing_rows(evaluation.splits, entities)
    counted = evaluation.census.entities or Overlap(
        shared.size, len(set(entities[shared])), evaluation.test_rows.size
    )
    if not counted.rows:
        yield Signal(f"No {column!r} of any test row occurs in train.", "clear", (column,))
        return
    declared = "new-entities" in evaluation.roles.deployment
    is_held = shared.size or crossing_rows(evaluation.original.splits, entities).size
    yield Signal(
        f"{the_split_leaves(evaluation)} {share(counted.rows, counted.total)} "
        f"test rows with the same {column!r} as a train row.",
        # A sample can miss every one of a few shared entities, and then has no price for them.
        "proof" if declared else "price" if is_held else "undecided",
        (column,),
        repair=KeepTogether(entities, f"the rows of each {column!r}") if is_held else None,
        needs_price=not (declared or is_held),
        question=None if declared else f"Will the model meet a {column!r} that it has not seen?",
        answer=None if declared else 'deployment = ["new-entities"]',
        evidence={"shared_entities": counted.distinct, "test_rows": shared},
    )
