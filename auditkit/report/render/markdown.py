"""The document as GitHub-flavoured Markdown, for a pull request or a model card."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from auditkit.report.blocks import (
    Badge,
    Block,
    Bullets,
    Charts,
    Code,
    Document,
    Facts,
    Form,
    Images,
    Paragraph,
    Section,
    Table,
)
from auditkit.stats.notation import joined, plain

# Only what could act as markup is escaped, so that the source stays readable too.
_MARKUP = re.compile(
    r"[\\`*|~$#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])|\[(?=\^)|:(?=//)|(?<=www)\.|@"
    r"|^[-+=](?![\d.])|^\["
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


def markdown(document: Document) -> str:
    verdict = f"**Verdict: {document.verdict.upper()}. {_text(document.statement)}**"
    parts = [
        f"# {_text(document.title)}",
        f"{_text(document.subject)} ({_text(document.stamp)})",
        f"> {verdict}\n>\n> {_text(document.coverage)}",
        *_blocks([*document.lead, *document.sections], 2),
    ]
    return "\n\n".join(parts) + "\n"


def _blocks(blocks: Sequence[Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section(title, inner, number, badge):
                label = [number, f"{badge.upper()}:" if badge else "", _text(title)]
                yield " ".join(["#" * level, *filter(None, label)])
                yield from _blocks(inner, level + 1)
            case Paragraph(text):
                yield _text(text)
            case Bullets(items):
                yield "\n".join(f"- {_text(item)}" for item in items)
            case Facts(pairs):
                yield "\n".join(f"- **{_text(name)}:** {_text(value)}" for name, value in pairs)
            case Form(labels):
                yield "\n".join(f"- **{_text(name)}:**" for name in labels)
            case Table():
                yield from _table(block)
            case Charts(charts):
                titles = joined(f"“{chart.title}”" for chart in charts)
                yield f"The HTML and PDF reports have the charts {titles}."
            case Images(caption):
                yield f"{_text(caption)} (The HTML and PDF reports have the images.)"


def _table(table: Table) -> Iterator[str]:
    if table.caption:
        yield f"**{_text(table.caption)}**"
    rows = [[_text(cell) for cell in row] for row in table.rows]
    if table.has_total:
        rows[-1] = [f"**{cell}**" for cell in rows[-1]]
    rule = ["--:" if is_numeric else "---" for is_numeric in table.numeric]
    yield "\n".join(map(_row, [map(_text, table.header), rule, *rows]))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    if isinstance(text, Badge):
        return f"**{text}**"
    line = plain(text).strip()
    if isinstance(text, Code) and line and not re.search(r"[`|<]", line):
        return f"`{line}`"
    return escape(_LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line)), quote=False)
