"""Remake docs/report.png, the first screen of the demo's report. Needs Chromium."""

import argparse
import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from auditkit.cli import main as auditkit

PICTURE = Path(__file__).resolve().parents[1] / "docs/report.png"
FLAGS = (
    "--headless --disable-gpu --disable-background-networking --disable-component-update "
    "--no-first-run --hide-scrollbars --window-size=1000,740 --screenshot=page.png"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", default="chromium", help="the command that starts it")
    browser = parser.parse_args().browser
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        auditkit(["demo"], standalone_mode=False)
        page = next(Path(folder).glob("*.html")).as_uri()
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={folder}/profile", page]
        subprocess.run(command, check=True, capture_output=True)
        with Image.open("page.png") as image:
            image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
                PICTURE, optimize=True
            )


if __name__ == "__main__":
    main()
