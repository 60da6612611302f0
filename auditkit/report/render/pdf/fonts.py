"""Set any text in a PDF: in a font that has its characters, or else as code points."""

import unicodedata
from dataclasses import dataclass, field
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path

import matplotlib
from matplotlib.font_manager import findSystemFonts
from reportlab.pdfbase.pdfmetrics import getFont, registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from auditkit.stats.notation import plain

# These come with matplotlib, and cover the Latin, Greek and Cyrillic scripts.
SERIF, SERIF_BOLD = "STIXGeneral", "STIXGeneralBol"
SANS, SANS_BOLD, MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"
# From Hebrew to Mongolian, most scripts run right to left or join their letters. The PDF library
# does neither, and would print other words than were written.
_NEEDS_SHAPING = (range(0x0590, 0x10A0), range(0x1700, 0x1C80), range(0xFB1D, 0xFE00))


@dataclass
class Typesetter:
    """Turns text into paragraph markup, and remembers what it had to spell out."""

    spelt_out: set[str] = field(default_factory=set)

    def markup(self, text: str, font: str) -> str:
        return "".join(
            f'<font name="{name}">{escape(run)}</font>' for name, run in self._runs(text, font)
        )

    def width(self, text: str, font: str, size: float) -> float:
        return float(sum(stringWidth(run, name, size) for name, run in self._runs(text, font)))

    def _runs(self, text: str, font: str) -> list[tuple[str, str]]:
        runs = []
        for name, group in groupby(plain(text), lambda character: _font_for(character, font)):
            characters = list(group)
            if name is None:
                self.spelt_out.update(characters)
                characters = [f"[U+{ord(character):04X}]" for character in characters]
            runs.append((name or font, "".join(characters)))
        return runs


@cache
def register_fonts() -> None:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in (SERIF, SERIF_BOLD, SANS, SANS_BOLD, MONO):
        registerFont(TTFont(name, str(folder / f"{name}.ttf")))


@cache
def _font_for(character: str, preferred: str) -> str | None:
    is_right_to_left = unicodedata.bidirectional(character) in ("R", "AL")
    if is_right_to_left or any(ord(character) in scripts for scripts in _NEEDS_SHAPING):
        return None
    if bundled := next((name for name in (preferred, SANS) if _has(name, character)), None):
        return bundled
    if unicodedata.east_asian_width(character) in "WFH":
        return next((name for name in _east_asian_fonts() if _has(name, character)), None)
    return None


def _has(font: str, character: str) -> bool:
    return bool(getFont(font).face.charToGlyph.get(ord(character)))


@cache
def _east_asian_fonts() -> list[str]:
    """The installed TrueType fonts that are large enough to hold Chinese, Japanese or Korean."""
    names: list[str] = []
    for path in sorted(findSystemFonts()):
        try:
            if Path(path).stat().st_size > 1_000_000 and "LastResort" not in path:
                registerFont(font := TTFont(f"auditkit-installed-{len(names)}", path))
                names.append(font.fontName)
        except (OSError, TTFError):
            continue
    return names
