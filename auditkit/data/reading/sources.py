"""What a table is passed as: a file, a folder, a glob or standard input."""

import glob
import io
import os
import re
from pathlib import Path
from typing import Any


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase)


def is_folder(source: Any) -> bool:
    try:
        return not isinstance(source, io.IOBase) and Path(source).expanduser().is_dir()
    except OSError:
        return False


def is_standard_input(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source) == "-"


def is_glob(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    is_pattern = is_path and re.search(r"[*?[]", str(source)) and "://" not in str(source)
    return bool(is_pattern) and not os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111


def members(source: str | os.PathLike[str]) -> tuple[Path, list[Path]]:
    """The folder that a source starts from, and its files in order, but for such as _SUCCESS."""
    path = Path(source).expanduser().absolute()
    base, tops = path if path.is_dir() else path.parent, [path]
    if is_glob(source):
        base = next(parent for parent in path.parents if parent.is_dir())
        tops = _matches(base, str(path.relative_to(base)))
    found = {file for top in tops for file in (_matches(top, "**") if top.is_dir() else [top])}
    shown = (f for f in found if not any(p[0] in "._" for p in f.relative_to(base).parts))
    return base, sorted((file for file in shown if file.is_file()), key=str)


def _matches(folder: Path, pattern: str) -> list[Path]:
    # Path.glob would skip the folders that are links.
    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207


def file_name(source: Any, role: str) -> str:
    """What notes and messages call a file. A report should not hold the folders of a machine."""
    if is_standard_input(source):
        return "standard input"
    return role if isinstance(source, io.IOBase) else Path(source).name or role
