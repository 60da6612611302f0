"""The prices of contaminated rows in the real tables of $AUDITKIT_DATA, beside the known ones.

python -m benchmarks.contaminated_tables
"""

import auditkit as ak
from benchmarks.detection.scenarios import ROW_CHECKS
from benchmarks.leaky_tables import manifest


def main() -> None:
    print("| Table | Findings | Reported | Corrected | Price | Known price |")
    print("|---|---|---|---|---|---|")
    for entry, arguments in manifest():
        if entry["flaw"] not in ("duplicates", "entity-overlap", "temporal", "none"):
            continue
        report = ak.audit(**arguments, checks=ROW_CHECKS, progress=False)
        reported, corrected = report.headline.reported, report.headline.corrected
        findings = ", ".join(f"{found.check} ({found.severity})" for found in report.findings)
        inflation = next((found.price.inflation for found in report.findings if found.price), None)
        print(
            f"| {entry['name']} | {findings or 'none'} | {reported.value:.3f} "
            f"| {with_interval(corrected)} | {with_interval(inflation)} "
            f"| {entry['with_flaw'] - entry['without_flaw']:.3f} |",
            flush=True,
        )


def with_interval(estimate: ak.Estimate | None) -> str:
    return f"{estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]" if estimate else ""


if __name__ == "__main__":
    main()
