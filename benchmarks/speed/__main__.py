"""Run the races, and print a Markdown table for each. Exits with 1 if a target is missed."""

import argparse
import os
import platform
import re
from importlib import metadata
from pathlib import Path

import joblib

from benchmarks.speed.races import RACES
from benchmarks.speed.results import HEADER

LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "numba")


def machine():
    """The processor, the cores that this process may use, and any limit on its threads."""
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    limits = [f"{key}={value}" for key, value in os.environ.items() if key.endswith("NUM_THREADS")]
    processor = named[1] if named else platform.machine()
    return ", ".join([f"{joblib.cpu_count()} cores of {processor}", platform.system(), *limits])


def versions(names):
    return ", ".join(f"{name} {metadata.version(name)}" for name in names)


def run(race, small):
    """Print one table, a line at a time, and say whether it ran and met every target."""
    print(f"\n### {race.__doc__.splitlines()[0].rstrip('.')}\n")
    try:
        peers = versions(race.PEERS)
    except metadata.PackageNotFoundError as error:
        print(f"Not run: {error.name} is missing. Install the `benchmarks` extra.")
        return False
    print(f"With {peers}.\n\n{HEADER}" if peers else HEADER, flush=True)
    met = True
    for result in race.run(small):
        print(result, flush=True)
        met &= result.met is not False
    return met


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(RACES)}; or all")
    parser.add_argument("--small", action="store_true", help="tiny sizes; targets do not count")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(RACES):
        parser.error(f"there is no race {min(unknown)}; choose from {', '.join(RACES)}")
    print(f"{machine()}. Python {platform.python_version()}, {versions(LIBRARIES)}.")
    met = [run(RACES[name], options.small) for name in options.names or RACES]
    return 0 if options.small or all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
