"""Relevance judgments and runs in the TREC formats."""

from pathlib import Path

import numpy as np
import pandas as pd

from auditkit.errors import InputError

_QRELS = ("query", "iteration", "doc", "relevance")
_RUN = ("query", "iteration", "doc", "rank", "score", "run")


def read_trec(qrels: str | Path, run: str | Path, *, break_ties: bool = False) -> pd.DataFrame:
    """Join relevance judgments to a run, ready for the ranking metrics.

    A document that was not judged is not relevant. A relevant one that was not retrieved gets the
    score -inf, even if the run lacks its whole query. Negative grades count as 0.

    Parameters
    ----------
    qrels
        A file with lines of query, iteration, document and relevance.
    run
        A file with lines of query, iteration, document, rank, score and the run's name.
    break_ties
        Order tied documents by descending id, as trec_eval does. `score` is then minus the rank.

    Returns
    -------
    DataFrame
        `query`, `doc`, `relevance` and `score`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "qrels").write_text("q1 0 d1 1")
    ...     _ = Path(folder, "run").write_text("q1 Q0 d2 1 0.7 mine")
    ...     read_trec(Path(folder, "qrels"), Path(folder, "run"))
      query doc  relevance  score
    0    q1  d2        0.0    0.7
    1    q1  d1        1.0   -inf
    """
    judged, retrieved = _read(qrels, _QRELS, "relevance"), _read(run, _RUN, "score")
    if not retrieved["query"].isin(judged["query"]).any():
        raise InputError(f"{run} and {qrels} share no query. Pass the judgments for this run.")
    items = judged[judged["relevance"] > 0].merge(retrieved, how="outer", on=["query", "doc"])
    items = items.fillna({"relevance": 0.0, "score": -np.inf})
    items = items.sort_values(["query", "score", "doc"], ascending=[True, False, False])
    if break_ties:
        ranks = items.groupby("query").cumcount() + 1.0
        items["score"] = items["score"].where(items["score"] == -np.inf, -ranks)
    return items.reset_index(drop=True)


def _read(path: str | Path, fields: tuple[str, ...], number: str) -> pd.DataFrame:
    try:
        lines = [line.split() for line in Path(path).read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Pass a text file.") from error
    for at, line in enumerate(lines, 1):
        if line and len(line) != len(fields):
            raise InputError(
                f"Line {at} of {path} has {len(line)} fields. Each needs {len(fields)}, separated "
                f"by spaces: {', '.join(fields)}."
            )
    table = pd.DataFrame(filter(None, lines), columns=fields)[["query", "doc", number]]
    values = pd.to_numeric(table[number], errors="coerce").astype(float)
    for faulty, fault in [
        (~np.isfinite(values), f"has a {number} that is not a finite number"),
        (table.duplicated(["query", "doc"]), "is listed twice"),
    ]:
        if faulty.any():
            query, doc, _ = table[faulty].iloc[0]
            raise InputError(f"In {path}, {doc!r} of query {query!r} {fault}. Correct that line.")
    return table.assign(**{number: values})
