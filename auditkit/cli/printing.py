"""What commands print: aligned tables, paragraphs, notes and strict JSON."""

import json
import textwrap
from collections.abc import Iterable, Sequence

import click

from auditkit.report.coding import encode
from auditkit.stats.notation import plain

_WIDTH = 100


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a blank line, then columns: the first aligned left, and the others right."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    click.echo()
    for at, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        others = (gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))
        click.secho("  ".join([line[0] + gaps[0], *others]).rstrip(), bold=at == 0)


def print_paragraphs(paragraphs: Iterable[str]) -> None:
    """Print each paragraph, wrapped, after a blank line."""
    for paragraph in paragraphs:
        click.echo(f"\n{textwrap.fill(plain(paragraph), _WIDTH, break_on_hyphens=False)}")


def print_notes(notes: Iterable[str]) -> None:
    """Say on standard error what had to be assumed."""
    for note in notes:
        click.echo(f"Note: {plain(note)}", err=True)


def print_json(value: object) -> None:
    """Print dataclasses, mappings and arrays as strict JSON, with null for what is not finite."""
    click.echo(json.dumps(encode(value), indent=1, allow_nan=False))
