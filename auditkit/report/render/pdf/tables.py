"""Set a table, and the forest beside it, in a PDF."""

from collections.abc import Sequence
from typing import Any

from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Flowable, Paragraph
from reportlab.platypus import Table as Grid

from auditkit.report.blocks import Badge, Code, Forest, Table
from auditkit.report.palette import ACCENT, MUTED, RULE, TONES
from auditkit.report.render.pdf import styles
from auditkit.report.render.pdf.fonts import SERIF, Typesetter
from auditkit.stats.results import Estimate

_PADDING = 10
_NARROW_FOREST, _WIDE_FOREST = 165, 240
_INSET = 14
_LONG = 400
# Marks are as high as a line of text with its padding, so that the reference line is unbroken.
_LINE, _LEAD = 12, 3


def paragraph(setter: Typesetter, text: str, style: ParagraphStyle, **changes: Any) -> Paragraph:
    shown, face = _styled(text, style)
    # Smaller type is lowered to the baseline of its neighbours.
    drop, size = style.fontSize - face.fontSize, face.fontSize
    markup = setter.markup(shown, face.fontName)
    lowered = f'<sub rise="{drop}" size="{size}">{markup}</sub>' if drop else markup
    return Paragraph(lowered, face.clone("", **changes))


def grid(setter: Typesetter, table: Table) -> Grid:
    lines = [table.header, *table.rows]
    types = [styles.HEADER, *[styles.CELL] * len(table.rows)]
    if table.has_total:
        types[-1] = styles.TOTAL
    alignments = [TA_RIGHT * is_numeric for is_numeric in table.numeric]
    cells = [
        [paragraph(setter, c, style, alignment=a) for c, a in zip(line, alignments, strict=True)]
        for line, style in zip(lines, types, strict=True)
    ]
    needs = [
        max(_width(setter, cell, style) for cell, style in zip(column, types, strict=True))
        for column in zip(*lines, strict=True)
    ]
    if table.forest:
        room = min(max(styles.WIDTH - sum(needs), _NARROW_FOREST), _WIDE_FOREST)
        widths = _shared(needs, styles.WIDTH - room)
        widths.insert(-1, room)
        for row, estimate in zip(cells, [None, *table.forest.estimates], strict=True):
            row.insert(-1, _Marks(table.forest, estimate, room - _PADDING))
    else:
        widths = _shared(needs, styles.WIDTH)
    commands = [
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE" if table.forest else "TOP"),
        ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
        ("LEFTPADDING", (0, 0), (-1, -1), _PADDING),
        ("LEFTPADDING", (0, 0), (0, -1), 0),
        ("RIGHTPADDING", (0, 0), (-1, -1), 0),
        ("FONTNAME", (0, 0), (-1, -1), SERIF),
        ("LINEBELOW", (0, 1), (-1, -1), 0.4, RULE),
        ("LINEBELOW", (0, 0), (-1, 0), 0.6, MUTED),
    ]
    return Grid(
        cells,
        widths,
        style=commands,
        repeatRows=1,
        splitInRow=has_long_cell(cells, widths),
        spaceAfter=6,
    )


def has_long_cell(rows: Sequence[Sequence[Any]], widths: Sequence[float]) -> bool:
    """Whether a row could outgrow a page. Only then may a page break fall inside one."""
    return any(
        isinstance(cell, Paragraph) and cell.wrap(width - _PADDING, _LONG)[1] > _LONG
        for row in rows
        for cell, width in zip(row, widths, strict=True)
    )


def _styled(text: str, style: ParagraphStyle) -> tuple[str, ParagraphStyle]:
    if isinstance(text, Badge):
        return text.upper(), styles.BADGE.clone("", textColor=TONES[text.tone][0], leading=12)
    return text, styles.CODE.clone("", leading=12) if isinstance(text, Code) else style


def _width(setter: Typesetter, text: str, style: ParagraphStyle) -> float:
    shown, style = _styled(text, style)
    return setter.width(shown, style.fontName, style.fontSize) + _PADDING + 1


def _shared(needs: Sequence[float], room: float) -> list[float]:
    """Narrow columns get what they need, and the wide ones share the rest."""
    widths = list(needs)
    waiting = sorted(range(len(needs)), key=needs.__getitem__)
    while waiting and needs[waiting[0]] <= room / len(waiting):
        room -= needs[waiting.pop(0)]
    if waiting:
        weight = sum(needs[at] ** 0.5 for at in waiting)
        for at in waiting:
            widths[at] = room * needs[at] ** 0.5 / weight
        return widths
    return [width + room * width / sum(widths) for width in widths]


class _Marks(Flowable):  # type: ignore[misc]
    """One line of a forest or, without an estimate, its axis."""

    def __init__(self, forest: Forest, estimate: Estimate | None, width: float) -> None:
        super().__init__()
        self.forest, self.estimate = forest, estimate
        self.width, self.height = width, _LINE

    def draw(self) -> None:
        self.canv.setStrokeColor(MUTED)
        self.canv.setLineWidth(0.5)
        if self.estimate is None:
            self._draw_axis()
        else:
            self._draw_estimate(self.estimate)

    def _draw_axis(self) -> None:
        self.canv.setFont(SERIF, 8)
        self.canv.setFillColor(MUTED)
        for share, label in self.forest.labelled_ticks:
            self.canv.drawCentredString(self._x(share), _LEAD, label)
            self.canv.line(self._x(share), -_LEAD, self._x(share), 0)

    def _draw_estimate(self, estimate: Estimate) -> None:
        canvas, middle = self.canv, _LINE / 2
        values = (self.forest.reference, estimate.low, estimate.value, estimate.high)
        reference, low, value, high = map(self.forest.position, values)
        if reference is not None:
            canvas.setDash(1.5, 1.5)
            canvas.line(self._x(reference), -_LEAD, self._x(reference), _LINE + _LEAD)
            canvas.setDash()
        canvas.setStrokeColor(ACCENT)
        canvas.setFillColor(ACCENT)
        canvas.setLineWidth(1.2)
        if low is not None and high is not None:
            canvas.line(self._x(low), middle, self._x(high), middle)
        if value is not None:
            canvas.circle(self._x(value), middle, 2.4, stroke=0, fill=1)

    def _x(self, share: float) -> float:
        return float(_INSET + share * (self.width - 2 * _INSET))
