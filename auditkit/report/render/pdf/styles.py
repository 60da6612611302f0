"""The page and the type of the PDF, in points."""

from typing import Any

from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle

from auditkit.report.palette import INK, MUTED
from auditkit.report.render.pdf.fonts import MONO, SANS_BOLD, SERIF, SERIF_BOLD

PAGE = A4
MARGIN = 56
WIDTH = PAGE[0] - 2 * MARGIN


def _style(font: str, size: float, colour: str = INK, **others: Any) -> ParagraphStyle:
    return ParagraphStyle(
        font, fontName=font, fontSize=size, leading=1.28 * size, textColor=colour, **others
    )


TITLE = _style(SERIF_BOLD, 22, spaceAfter=2)
SUBJECT = _style(SERIF, 12.5, spaceAfter=2)
STATEMENT = _style(SERIF_BOLD, 14.5, spaceBefore=3, spaceAfter=3)
HEADINGS = (
    _style(SERIF_BOLD, 15, spaceBefore=22, spaceAfter=3),
    _style(SERIF_BOLD, 12, spaceBefore=14, spaceAfter=4),
    _style(SERIF_BOLD, 10.5, MUTED, spaceBefore=6, spaceAfter=1),
)
BODY = _style(SERIF, 10.5, spaceBefore=2, spaceAfter=5)
LABEL = _style(SERIF, 10.5, MUTED)
ASIDE = _style(SERIF, 9.5, MUTED, spaceBefore=2, spaceAfter=5)
BULLET = _style(SERIF, 9.5, leftIndent=10, spaceAfter=2, bulletFontName=SERIF)
CAPTION = _style(SERIF_BOLD, 10.5, spaceBefore=10)
CELL = _style(SERIF, 9.5)
TOTAL = _style(SERIF_BOLD, 9.5)
HEADER = _style(SERIF, 9, MUTED)
CODE = _style(MONO, 7.5)
BADGE = _style(SANS_BOLD, 7)
