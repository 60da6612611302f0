"""A MkDocs hook that writes the reference from the source, where a page has `<!-- NAME -->`."""

import re
from dataclasses import fields
from importlib import import_module

import click
from mkdocs.structure.files import File

from auditkit.auditing.settings import Settings
from auditkit.checks.catalogue import built_in_checks
from auditkit.cli import main
from auditkit.cli.reporting import Delivery
from auditkit.data.read_options import ReadOptions
from auditkit.data.roles import Roles

CHECKS = built_in_checks()
FAMILIES = {
    family: [check for check in CHECKS.values() if check.family == family]
    for family in dict.fromkeys(check.family for check in CHECKS.values())
}
KINDS = {"texts": "list", "mapping": "table", "switch": "true or false", "folds": "integer"}


def on_config(config):
    section = next(entry["Checks"] for entry in config.nav if "Checks" in entry)
    section += [
        {family.capitalize(): [f"checks/{check.name}.md" for check in members]}
        for family, members in FAMILIES.items()
    ]


def on_files(files, config):
    for name, check in CHECKS.items():
        files.append(File.generated(config, f"checks/{name}.md", content=_check_page(check)))


def on_page_markdown(markdown, page, **_):
    writers = {"checks": _checks, "settings": _settings, "commands": _commands, "api": _api}
    markdown = re.sub(
        r"<!-- generated: (\w+)(.*) -->",
        lambda found: writers[found[1]](*found[2].split()),
        markdown,
    )
    up = "../" * page.file.src_uri.count("/")
    # A check's name links to its page, except in a fence, a heading or a link.
    return re.sub(
        rf"(?ms:^```.*?^```)|(?m:^#.*)|\[[^]]*]\(|`({'|'.join(CHECKS)})`",
        lambda found: f"[{found[0]}]({up}checks/{found[1]}.md)" if found[1] else found[0],
        markdown,
    )


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _check_page(check):
    body = re.sub(r"(?m)^(.+)\n-{3,}$", r"## \1\n", check.doc)
    body = re.sub(r"(?m)^(?![- ])(.+)\n- ", r"\1\n\n- ", body)  # A list needs a blank line.
    parts = [f"# {check.name}", body]
    if check.needs:
        needs = (re.sub(r"\w+=", r"`\g<0>`", need.lacking) for need in check.needs)
        parts += ["## Needs", "\n".join(f"- {need}" for need in needs)]
    if check.defaults:
        rows = [[f"`{key}`", f"`{value!r}`"] for key, value in check.defaults.items()]
        where = f"Set these under `[check_options.{check.name}]` in [the configuration]"
        parts += ["## Settings", f"{where}(../configuration.md).", _table(["Key", "Default"], rows)]
    return "\n\n".join(parts)


def _checks():
    return "\n\n".join(
        f"### {family.capitalize()}\n\n"
        + _table(["Check", "Asks"], [[f"`{check.name}`", check.asks] for check in members])
        for family, members in FAMILIES.items()
    )


def _settings():
    flags = {option.name: f"`{option.opts[0]}`" for option in main.commands["audit"].params}
    groups = {
        "Columns and declarations": Roles,
        "Reading files": ReadOptions,
        "The audit": Settings,
        "The command alone": Delivery,
    }
    parts, listed = [], set()
    for title, group in groups.items():
        rows = [
            [f"`{spec.name}`<br>{flags.get(spec.name, '')}", _values(spec), spec.metadata["doc"]]
            for spec in fields(group)
            if spec.name not in listed
        ]
        listed |= {spec.name for spec in fields(group)}
        parts += [f"### {title}", _table(["Key and flag", "Value", "Meaning"], rows)]
    return "\n\n".join(parts)


def _values(spec):
    about = spec.metadata
    kind = KINDS.get(about["kind"], about["kind"])
    if choices := ", ".join(f"`{choice}`" for choice in about["choices"]):
        return f"{'any' if kind == 'list' else 'one'} of {choices}"
    if about["column"]:
        return "column" if kind == "text" else "columns"
    return "table" if kind == "object" else kind


def _commands():
    parts = []
    for name, command in main.commands.items():
        context = click.Context(command, info_name=name)
        usage = " ".join(["auditkit", name, *command.collect_usage_pieces(context)])
        records = (option.get_help_record(context) for option in command.params)
        rows = [[f"`{flag}`", doc] for flag, doc in filter(None, records)]
        parts += [f"## {name}", f"`{usage}`", re.sub(r"(?m)^ +", "", command.help)]
        parts += [_table(["Option", "Meaning"], rows)] * bool(rows)
    return "\n\n".join(parts)


def _api(*modules):
    parts = []
    for module in map(import_module, modules):
        parts += [f"## {module.__name__}", module.__doc__.split("\nExamples\n")[0]]
        names = (f"{module.__name__}.{name}" for name in module.__all__)
        parts += [f"::: {name}" for name in names if name not in modules]
    return "\n\n".join(parts)
