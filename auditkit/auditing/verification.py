"""Run a report's audit again, and compare."""

import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from auditkit.auditing.audit import run_audit
from auditkit.auditing.provenance import file_hash
from auditkit.auditing.settings import settings_from
from auditkit.data.reading.sources import is_glob, members
from auditkit.errors import InputError, listing
from auditkit.report.report import Report

# Sums may be taken in another order on another machine.
_TOLERANCE = 1e-6


def discrepancies(report: Report, folders: list[Path], *, trust_model: bool) -> list[str]:
    """How the inputs, or else the results of running again, differ from what a report says.

    Each input is looked for in each of the `folders`. Nothing is written.
    """
    recorded = report.provenance
    if recorded.get("in_memory") or "data" not in recorded.get("inputs", {}):
        given = listing(recorded.get("in_memory") or ["data"])
        raise InputError(
            f"This audit was given {given} from memory, so it cannot be run again from its "
            "report. Only audits of files can be verified."
        )
    files = {name: entry for name, entry in recorded["inputs"].items() if "path" in entry}
    with TemporaryDirectory() as scratch:
        paths = {
            name: _ledger_as_it_was(entry, folders, Path(scratch))
            if name == "ledger"
            else _found(entry["path"], folders)
            for name, entry in files.items()
        }
        if changed := [n for n in files if file_hash(paths[n])["sha256"] != files[n]["sha256"]]:
            return [f"{files[name]['path']} has changed since the audit." for name in changed]
        data = paths.pop("data")
        settings = settings_from(
            recorded["settings"] | {"ledger": None} | paths | {"repaired": None}
        )
        today = datetime.fromisoformat(recorded["started"]).date()
        again = run_audit(data, settings, today, trust_model=trust_model)
    has_images = "image" in recorded["settings"] or data.is_dir()
    if has_images and again.provenance["inputs"]["table"] != recorded["inputs"]["table"]:
        return ["An image or a mask has changed since the audit."]
    ours, theirs = report.to_dict(), again.to_dict()
    return list(_differences(ours | {"provenance": None}, theirs | {"provenance": None}, "report"))


def _found(path: str, folders: list[Path]) -> Path:
    for folder in folders:
        if (folder / path).exists() or (is_glob(folder / path) and members(folder / path)[1]):
            return folder / path
    raise InputError(f"The input {path} is not found. Run this from the folder of the audit.")


def _ledger_as_it_was(entry: dict[str, Any], folders: list[Path], scratch: Path) -> Path:
    """A ledger only grows, so a copy of its start is what the audit read."""
    copy = scratch / "ledger"
    if entry["bytes"]:
        copy.write_bytes(_found(entry["path"], folders).read_bytes()[: entry["bytes"]])
    return copy


def _differences(stated: Any, found: Any, where: str) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in dict.fromkeys([*stated, *found]):
            yield from _differences(stated.get(key), found.get(key), f"{where}.{key}")
    elif isinstance(stated, list) and isinstance(found, list):
        if len(stated) != len(found):
            yield f"{where} has {len(stated)} entries, but running again gives {len(found)}."
            return
        for at, pair in enumerate(zip(stated, found, strict=True)):
            yield from _differences(*pair, f"{where}[{at}]")
    elif stated != found and not _are_close(stated, found):
        yield f"{where} is {stated!r:.80}, but running again gives {found!r:.80}."


def _are_close(stated: Any, found: Any) -> bool:
    are_numbers = isinstance(stated, float) and isinstance(found, float)
    return are_numbers and math.isclose(stated, found, rel_tol=_TOLERANCE, abs_tol=1e-12)
