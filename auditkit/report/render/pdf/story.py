"""Turn the document's blocks into the flowables that fill the PDF's pages."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from reportlab.platypus import CondPageBreak, Flowable, HRFlowable, Image, Paragraph, Spacer
from reportlab.platypus import Table as Grid

from auditkit.report import blocks
from auditkit.report.blocks import Badge, Block, Document
from auditkit.report.charts.canvas import SIZE, picture
from auditkit.report.palette import INK, TONES
from auditkit.report.render.pdf import styles
from auditkit.report.render.pdf.fonts import SANS_BOLD, SERIF, SERIF_BOLD, Typesetter
from auditkit.report.render.pdf.styles import PAGE, WIDTH
from auditkit.report.render.pdf.tables import grid, has_long_cell, paragraph

_LABEL_WIDTH = 100
_GUTTER = 18
_IMAGES_PER_LINE = 6
# A table up to this high is not split, and a higher one starts with at least a few rows.
_WHOLE, _START = 220, 80
_SPELT_OUT = (
    "Characters that this PDF cannot set are written as Unicode code points, in the form "
    "[U+6771]. The HTML report shows them as they are."
)


@dataclass
class Story:
    setter: Typesetter = field(default_factory=Typesetter)

    def of(self, document: Document) -> list[Flowable]:
        head = [
            self._text(document.title, styles.TITLE),
            self._text(document.subject, styles.SUBJECT),
            self._text(document.stamp, styles.ASIDE),
            HRFlowable("100%", 1.4, color=INK, spaceAfter=10),
            self._verdict(document),
            *self._blocks(document.lead, 0),
        ]
        body = list(self._blocks(document.sections, 0))
        note = [self._text(_SPELT_OUT, styles.ASIDE)] if self.setter.spelt_out else []
        return [*head, *note, *body]

    def _text(self, text: str, style: Any, **changes: Any) -> Paragraph:
        return paragraph(self.setter, text, style, **changes)

    def _verdict(self, document: Document) -> Grid:
        colour, wash = TONES[document.verdict.tone]
        lines = [
            self._text(f"VERDICT: {document.verdict.upper()}", styles.BADGE, textColor=colour),
            self._text(document.statement, styles.STATEMENT),
            self._text(document.coverage, styles.CELL),
        ]
        box = [
            ("BACKGROUND", (0, 0), (0, 0), wash),
            ("LINEBEFORE", (0, 0), (0, 0), 3, colour, "butt"),
            *((f"{side}PADDING", (0, 0), (0, 0), 10) for side in ("LEFT", "TOP", "BOTTOM")),
        ]
        return _layout([[lines]], [WIDTH], box)

    def _blocks(self, items: Sequence[Block], level: int) -> Iterator[Flowable]:
        for block in items:
            match block:
                case blocks.Section():
                    yield from self._section(block, level)
                case blocks.Paragraph(text, is_aside):
                    yield self._text(text, styles.ASIDE if is_aside else styles.BODY)
                case blocks.Bullets(lines):
                    yield from (self._text(line, styles.BULLET, bulletText="•") for line in lines)
                case blocks.Facts(pairs):
                    yield self._facts(pairs)
                case blocks.Form(labels):
                    line = ("LINEBELOW", (1, 0), (1, -1), 0.6, INK)
                    room = ("TOPPADDING", (0, 0), (-1, -1), 24)
                    yield self._facts([(label, "") for label in labels], [line, room], 150)
                case blocks.Table():
                    yield from self._table(block)
                case blocks.Charts(charts):
                    yield _tiled([self._chart(chart) for chart in charts], 2)
                case blocks.Images(caption, pngs):
                    side = WIDTH / _IMAGES_PER_LINE - 4
                    images = [Image(io.BytesIO(png), side, side, "proportional") for png in pngs]
                    yield CondPageBreak(side + 40)
                    yield self._text(caption, styles.ASIDE, spaceAfter=0)
                    yield _tiled(images, _IMAGES_PER_LINE)

    def _section(self, section: blocks.Section, level: int) -> Iterator[Flowable]:
        style = styles.HEADINGS[level]
        label = [section.number, _badge(section.badge) if section.badge else ""]
        title = self.setter.markup(section.title, style.fontName)
        heading = Paragraph("&nbsp;&nbsp;".join([*filter(None, label), title]), style)
        inner = list(self._blocks(section.blocks, level + 1))
        # A heading needs room for the start of what it heads, and a form for all of it.
        is_form = isinstance(section.blocks[-1], blocks.Form)
        yield CondPageBreak(60 + (200 if is_form else _opening_height(inner)))
        yield heading
        if level == 0:
            heading.bookmark = f"{section.number} {section.title}"
            yield HRFlowable("100%", 0.6, color=INK, spaceAfter=5)
        yield from inner

    def _facts(
        self,
        pairs: Sequence[tuple[str, str]],
        commands: Sequence[Any] = (),
        indent: float = _LABEL_WIDTH,
    ) -> Grid:
        rows = [[self._text(k, styles.LABEL), self._text(v, styles.BODY)] for k, v in pairs]
        gap = ("RIGHTPADDING", (0, 0), (0, -1), 8)
        return _layout(rows, [indent, WIDTH - indent], [gap, *commands])

    def _table(self, table: blocks.Table) -> Iterator[Flowable]:
        body = grid(self.setter, table)
        height = body.wrap(WIDTH, PAGE[1])[1]
        yield CondPageBreak((height if height <= _WHOLE else _START) + 30 * bool(table.caption))
        if table.caption:
            yield self._text(table.caption, styles.CAPTION)
        yield body

    def _chart(self, chart: blocks.Chart) -> list[Flowable]:
        width = WIDTH / 2 - _GUTTER
        title = self.setter.markup(f"{chart.title}. ", SERIF_BOLD)
        caption = Paragraph(title + self.setter.markup(chart.description, SERIF), styles.ASIDE)
        image = Image(io.BytesIO(picture(chart, "png")), width, width * SIZE[1] / SIZE[0])
        return [image, caption, Spacer(0, 6)]


def _badge(badge: Badge) -> str:
    colour = TONES[badge.tone][0]
    return f'<font name="{SANS_BOLD}" size="8" color="{colour}">{badge.upper()}</font>'


def _opening_height(flowables: Sequence[Flowable]) -> float:
    """The room for what opens a section: its first table or chart, and the lines before it."""
    height = 0.0
    for flowable in flowables:
        is_break = isinstance(flowable, CondPageBreak)
        height += flowable.height if is_break else min(flowable.wrap(WIDTH, PAGE[1])[1], _WHOLE)
        if not isinstance(flowable, Paragraph) or height > _START:
            break
    return min(height, _WHOLE + _START)


def _tiled(tiles: Sequence[Any], per_line: int) -> Grid:
    padded = [*tiles, *[""] * (-len(tiles) % per_line)]
    rows = [padded[at : at + per_line] for at in range(0, len(padded), per_line)]
    return _layout(rows, [WIDTH / per_line] * per_line, [])


def _layout(rows: Sequence[Any], widths: Sequence[float], commands: Sequence[Any]) -> Grid:
    everywhere = ((0, 0), (-1, -1))
    base = [
        ("VALIGN", *everywhere, "TOP"),
        ("FONTNAME", *everywhere, SERIF),
        ("LEFTPADDING", *everywhere, 0),
        ("TOPPADDING", *everywhere, 1.5),
        ("BOTTOMPADDING", *everywhere, 2),
    ]
    return Grid(
        rows, widths, style=[*base, *commands], splitInRow=has_long_cell(rows, widths), spaceAfter=4
    )
