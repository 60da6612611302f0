"""Which cues are more than words that mean their label."""

import re
from collections import Counter
from collections.abc import Iterable

from sklearn.metrics import roc_auc_score

from auditkit.analysis.text.fields import fields_of
from auditkit.analysis.text.scan import Cue, classes_of
from auditkit.analysis.views import View, seen_through
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.modalities.text import word_model
from auditkit.evaluation.repairs.phrases import Erase
from auditkit.evaluation.tokens import folded

# Markup, an address, a bracketed name, or a code of letters and digits.
_MACHINE_MADE = re.compile(r"[\[\]<>{}|@#_\\=【】]|://|www\.|\(.+\)|&\w+;|[a-z]\d|\d[a-z]")
_TIMES_AS_COMMON = 5
# More phrases than this at one edge of a class's texts fill a slot, as question words do.
_MOST_AT_AN_EDGE = 2


def erasing(cues: Iterable[Cue]) -> Erase:
    return Erase(tuple((cue.field, cue.phrase) for cue in cues))


def source_marks(cues: list[Cue], least_share: float) -> list[Cue]:
    """The cues that are nearly confined to a class, and machine-made or fixed to an edge."""
    confined = [
        cue for cue in cues if cue.share >= max(least_share, _TIMES_AS_COMMON * cue.share_elsewhere)
    ]
    slots = Counter((cue.field, cue.of_class, cue.edge) for cue in confined)
    return [
        cue
        for cue in confined
        if _MACHINE_MADE.search(folded(cue.phrase))
        or (cue.edge and slots[cue.field, cue.of_class, cue.edge] <= _MOST_AT_AN_EDGE)
    ]


def dominant(evaluation: Evaluation, cues: list[Cue], least_auc: float) -> list[Cue]:
    """The cues that tell their class better than a linear model does from all the other words.

    Each class's strongest is masked with the others', or two tags would cover for each other.
    """
    best = {cue.of_class: cue for cue in sorted(cues, key=lambda cue: cue.auc)}
    strong = [cue for cue in best.values() if cue.auc >= least_auc]
    if not strong:
        return []
    fields = fields_of(evaluation)
    words = View("the words", word_model(evaluation.labels, fields), fields)
    rest = seen_through(evaluation, words).masked(erasing(strong)).out_of_fold
    classes = classes_of(evaluation)[0][rest.identities]
    output = rest.scored if rest.classes else rest.predictions
    assert output is not None

    def beats_the_rest(cue: Cue) -> bool:
        is_of_class = classes == cue.of_class
        if is_of_class.all() or not is_of_class.any():
            return False
        scores = output[:, cue.of_class] if output.ndim > 1 else output * (2 * cue.of_class - 1)
        return bool(cue.auc > roc_auc_score(is_of_class, scores, sample_weight=rest.mass))

    return list(filter(beats_the_rest, strong))
