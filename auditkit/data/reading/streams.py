"""From a path or a stream to bytes, unpacked within the limits."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from auditkit.data.limits import MOST_LINE_BYTES
from auditkit.data.reading.guards import check_size, line_too_long, refusing
from auditkit.data.reading.raw import excerpt
from auditkit.data.reading.sources import is_standard_input
from auditkit.errors import InputError, listing, suggestion

# More than this is measured before it is kept, so that a refusal takes little memory.
_KEPT_UNMEASURED = 128 * 2**20
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_DAMAGE = (
    *(EOFError, OSError, RuntimeError, ValueError),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)
ZIP_SIGNATURE = b"PK\x03\x04"


def read_bytes(source: Any, name: str) -> bytes:
    """The content of a file, whose compression is told by its first bytes and not by its name."""
    data = _stored(source)
    with refusing(_DAMAGE, f"{name} cannot be decompressed", "Copy or export it again."):
        if data.startswith(ZIP_SIGNATURE):
            return _unzipped(data, name)
        for signature, decompressor in _DECOMPRESSORS.items():
            if re.match(signature, data):
                return _unpacked(decompressor, data, name)
    return data


def _stored(source: Any) -> bytes:
    if is_standard_input(source):
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        source = getattr(sys.stdin, "buffer", sys.stdin)
    if isinstance(source, io.IOBase):
        content = source.read()
        return content.encode() if isinstance(content, str) else bytes(content)
    if re.match(r"\w{2,}://", str(source)):
        raise InputError(f"{source} is a URL. Download it, and pass the path of the file.")
    path = Path(source).expanduser()
    try:
        return path.read_bytes()
    except FileNotFoundError:
        nearby = sorted(entry.name for entry in path.parent.glob("*.*"))
        hint = suggestion(path.name, nearby) if nearby else "Check the path."
        raise InputError(f"There is no file {str(path)!r}. {hint}") from None
    except OSError as error:
        raise InputError(
            f"{excerpt(str(path))!r} cannot be opened: {error.strerror}. Check the path."
        ) from error


def _unzipped(data: bytes, name: str) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_size(sum(member.file_size for member in archive.infolist()), name)
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX/" not in m]
    if "xl/workbook.xml" in members:
        return data
    if len(members) != 1:
        raise InputError(
            f"{name} is an archive of {listing(members)}. Pass one table, as CSV, Parquet or .xlsx."
        )
    return _unpacked(lambda packed: zipfile.ZipFile(packed).open(members[0]), data, name)


def _unpacked(decompressor: Callable[[Any], Any], data: bytes, name: str) -> bytes:
    blocks, size = [], 0
    with decompressor(io.BytesIO(data)) as stream:
        while block := stream.read(MOST_LINE_BYTES):
            size += len(block)
            check_size(size, name)
            if len(block) == MOST_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise line_too_long(name)
            if size <= _KEPT_UNMEASURED:
                blocks.append(block)
    if size <= _KEPT_UNMEASURED:
        return b"".join(blocks)
    blocks.clear()
    with decompressor(io.BytesIO(data)) as stream:
        return bytes(stream.read())
