"""Time the search for copied texts at two sizes, and count the planted copies that it finds.

    python -m benchmarks.text_copies [--texts 200000]

Times are CPU seconds for the exact and the near search. Making the texts is not timed.
"""

import argparse
import time

import numpy as np
import pandas as pd

from auditkit.analysis.copies.near import with_near_copies
from auditkit.analysis.text import copies
from auditkit.data.roles import Roles
from auditkit.evaluation.assembly import assemble
from benchmarks.detection.prose import prose

COPIED_SHARE = 0.05
LEAST_RECALL, MOST_RATIO = 0.95, 15
CHANGES = {
    "in capitals": lambda words: [word.upper() for word in words],
    "two words replaced": lambda words: [*words[:3], "one", *words[4:8], "two", *words[9:]],
    "cut by a quarter": lambda words: words[: -len(words) // 4],
    "signed": lambda words: [*words, "sent from my phone"],
    "halves swapped": lambda words: [*words[6:], *words[:6]],
}


def run(size):
    """The last few texts are changed copies of the first few, in order."""
    y, n_copies = np.arange(size) % 2, int(size * COPIED_SHARE)
    texts = prose(np.random.default_rng(size), y[:-n_copies])
    kinds = np.resize(list(CHANGES), n_copies)
    texts += [" ".join(CHANGES[kind](texts[at].split())) for at, kind in enumerate(kinds)]
    table = pd.DataFrame({"text": texts, "y": y, "score": y / 2})
    evaluation, _ = assemble(table, Roles(target="y", scores="score", text="text"))
    start = time.process_time()
    first, second, _ = copies.near_pairs(evaluation)
    groups = with_near_copies(copies.exact_groups(evaluation), first, second)
    seconds = time.process_time() - start
    found = pd.Series(groups[:n_copies] == groups[-n_copies:])
    others = size - found.sum() - np.unique(groups).size
    by_kind = ", ".join(f"{kind} {hit:.3f}" for kind, hit in found.groupby(kinds).mean().items())
    recall = f"recall {found.mean():.3f} ({by_kind})"
    print(f"{size:,} texts: {seconds:.1f} s, {others} other links, {recall}")
    return seconds, found.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=200_000)
    size = parser.parse_args().texts
    run(200)  # Imports are paid for here, and not by the smaller size.
    (small, small_recall), (large, large_recall) = run(size // 10), run(size)
    print(f"Ten times the texts take {large / small:.1f} times as long.")
    return int(large / small > MOST_RATIO or min(small_recall, large_recall) < LEAST_RECALL)


if __name__ == "__main__":
    raise SystemExit(main())
