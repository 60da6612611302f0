"""The line of configuration with which a user vouches for columns."""

import json
from collections.abc import Iterable

from auditkit.evaluation.evaluation import Evaluation


def available_line(evaluation: Evaluation, columns: Iterable[str]) -> str:
    """TOML that declares the columns available, along with those that already are."""
    names = list(dict.fromkeys([*evaluation.roles.available, *columns]))
    # A JSON string is a TOML string, except that TOML forbids a bare DEL.
    return f"available = {json.dumps(names, ensure_ascii=False)}".replace("\x7f", "\\u007f")
