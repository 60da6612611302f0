"""A MkDocs hook that brings in the README, the case studies and the files that pages link to.

Links are written as they work in the repository, and are redirected here.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=]\()(?!\w+:)[^)#\s]+")


def on_config(config):
    """List the case studies in the order in which their own README links them."""
    index = (ROOT / "case_studies/README.md").read_text(encoding="utf-8")
    studies = dict.fromkeys(re.findall(r"]\((\w+)/", index))
    section = next(entry["Case studies"] for entry in config.nav if "Case studies" in entry)
    section += ["case_studies/index.md", *(f"case_studies/{name}/index.md" for name in studies)]


@event_priority(50)  # Before the pages of the checks, which have no source in the repository.
def on_files(files, config):
    outside = [ROOT / "README.md", *ROOT.glob("case_studies/**/README.md")]
    for path in [*outside, *ROOT.glob("docs/*.md")]:
        _add(path.relative_to(ROOT).as_posix(), files, config)


def _in_site(source):
    return re.sub(r"README\.md$", "index.md", source.removeprefix("docs/"))


def _add(source, files, config):
    here = _in_site(source)

    def redirected(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        if (ROOT / target).is_dir():
            target += "/README.md"
        there, path = _in_site(target), ROOT / target
        if path.is_file() and path.suffix != ".md" and there not in files.src_uris:
            files.append(File.generated(config, there, abs_src_path=str(path)))
        return posixpath.relpath(there, posixpath.dirname(here) or ".")

    text = LINK.sub(redirected, (ROOT / source).read_text(encoding="utf-8"))
    if page := files.get_file_from_path(here):
        page.content_string = text
    else:
        files.append(File.generated(config, here, content=text))
