import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs real data: set {variable} to its folder")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data_dir():
    return _folder("AUDITKIT_DATA")


@pytest.fixture(scope="session")
def media_dir():
    return _folder("AUDITKIT_MEDIA")


@pytest.fixture(scope="session")
def manifest(data_dir):
    """Each real table's roles and known figures, by name."""
    entries = json.loads((data_dir / "manifest.json").read_text(encoding="utf-8"))
    return {entry["name"]: {**entry, "file": data_dir / entry["file"]} for entry in entries}
