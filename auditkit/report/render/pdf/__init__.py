"""The document as a PDF, with embedded fonts, bookmarks and numbered pages."""

import io
import warnings

from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Flowable, Frame, PageTemplate

from auditkit.report.blocks import Document
from auditkit.report.palette import MUTED
from auditkit.report.render.pdf.fonts import SERIF, register_fonts
from auditkit.report.render.pdf.story import Story
from auditkit.report.render.pdf.styles import MARGIN, PAGE, WIDTH
from auditkit.stats.notation import counted, plain

_FOOT = MARGIN - 22


def pdf(document: Document) -> bytes:
    register_fonts()
    story, file = Story(), io.BytesIO()
    flowables = story.of(document)
    if spelt_out := story.setter.spelt_out:
        warnings.warn(
            f"The PDF shows {counted(len(spelt_out), 'character')} as code points, such as "
            f"[U+{ord(min(spelt_out)):04X}]. The HTML report shows them all; for Chinese, "
            "Japanese or Korean, installing a TrueType font is enough.",
            stacklevel=2,
        )
    _Pages(file, document).build(flowables, canvasmaker=_Counting)
    return file.getvalue()


class _Pages(BaseDocTemplate):  # type: ignore[misc]
    """Pages that carry the report's stamp, with a bookmark at each numbered section."""

    def __init__(self, file: io.BytesIO, document: Document) -> None:
        frame = Frame(MARGIN, MARGIN, WIDTH, PAGE[1] - 2 * MARGIN, 0, 0, 0, 0)
        super().__init__(
            file,
            pagesize=PAGE,
            pageTemplates=[PageTemplate(frames=[frame])],
            title=document.title,
            subject=plain(document.subject),
            author="",
            creator="auditkit",
            lang="en",
            initialFontName=SERIF,
            invariant=True,
        )
        self.stamp = plain(document.stamp)

    def afterPage(self) -> None:
        self.canv.setFont(SERIF, 8.5)
        self.canv.setFillColor(MUTED)
        self.canv.drawString(MARGIN, _FOOT, self.stamp)

    def afterFlowable(self, flowable: Flowable) -> None:
        if title := getattr(flowable, "bookmark", None):
            self.canv.bookmarkPage(title)
            self.canv.addOutlineEntry(title, title)


class _Counting(Canvas):  # type: ignore[misc]
    """Leaves a place for "Page 2 of 9" on each page, and fills it once the total is known."""

    def showPage(self) -> None:
        self.doForm(f"page{self.getPageNumber()}")
        super().showPage()

    def save(self) -> None:
        total = self.getPageNumber() - 1
        for page in range(1, total + 1):
            self.beginForm(f"page{page}")
            self.setFont(SERIF, 8.5)
            self.setFillColor(MUTED)
            self.drawRightString(MARGIN + WIDTH, _FOOT, f"Page {page} of {total}")
            self.endForm()
        super().save()
