"""Take words out of texts."""

from dataclasses import dataclass

import pandas as pd

from auditkit.errors import listing
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.tokens import erased, tokens


@dataclass(frozen=True)
class Erase:
    """The Edit that takes each word or phrase out of the field that it is paired with."""

    phrases: tuple[tuple[str, str], ...]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        edited = inputs.copy()
        for field in dict(self.phrases):
            unwanted = [tokens(phrase) for name, phrase in self.phrases if name == field]
            texts = [erased(unwanted, text) for text in inputs[field]]
            edited[field] = pd.Series(texts, inputs.index, object)
        return edited


@dataclass(frozen=True)
class MaskPhrases:
    """Score the same fitted models on texts that lack some words or phrases."""

    erase: Erase

    @property
    def _named(self) -> str:
        return listing(dict.fromkeys(phrase for _, phrase in self.erase.phrases), most=3)

    @property
    def label(self) -> str:
        return f"with {self._named} masked"

    @property
    def advice(self) -> str:
        return f"Strip {self._named} from every text, and retrain."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        return evaluation.masked(self.erase)
