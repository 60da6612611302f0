"""Split text of any script into tokens, and find or erase runs of them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, reduce
from itertools import pairwise

Phrase = tuple[str, ...]

# Thai and Lao, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
_END_OF_MARKS = 0x1F000


def tokens(text: str) -> Phrase:
    """Case-folded words, single symbols, and single characters of scripts without spaces."""
    return tuple(map(folded, _token().findall(text)))


def terms(text: str) -> list[Phrase]:
    """Each token, and each pair of neighbours. An empty text has one term, the empty one."""
    found = tokens(text)
    return [*zip(found), *pairwise(found)] or [()]


def folded(text: str) -> str:
    """The text without its differences of case and of Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def places(phrase: Phrase, within: Phrase) -> Iterator[int]:
    """Each position at which the phrase starts."""
    for at, token in enumerate(within):
        if token == phrase[0] and within[at : at + len(phrase)] == phrase:
            yield at


def spans(phrase: Phrase, text: str) -> list[tuple[int, int]]:
    """Where the text spells the phrase, in characters."""
    starts = list(places(phrase, tokens(text)))
    found = list(_token().finditer(text)) if starts else []
    return [(found[at].start(), found[at + len(phrase) - 1].end()) for at in starts]


def erased(phrases: list[Phrase], text: str) -> str:
    """The text without the phrases, and otherwise as it was written."""
    kept, position = [], 0
    for start, end in sorted(span for phrase in phrases for span in spans(phrase, text)):
        kept.append(text[position:start])
        position = max(position, end)
    return reduce(_rejoined, [*kept, text[position:]])


def _rejoined(before: str, after: str) -> str:
    """Two pieces with one space between them, or none if they need none and had none."""
    left, right = before.rstrip(), after.lstrip()
    is_tight = (left, right) == (before, after) and len(tokens(left[-1:] + right[:1])) == 2
    return f"{left}{right}" if is_tight or not (left and right) else f"{left} {right}"


@cache
def _token() -> re.Pattern[str]:
    # `\w` leaves out combining marks, and so would cut Hindi or Tamil words at every vowel.
    characters = map(chr, range(_END_OF_MARKS))
    marks = "".join(one for one in characters if unicodedata.category(one).startswith("M"))
    letter = rf"[^\W{_UNSPACED}]"
    mark = rf"(?:(?![\x00-\x7f])[{marks}])"
    return re.compile(rf"{letter}+(?:{mark}+{letter}*)*|\S{mark}*")
