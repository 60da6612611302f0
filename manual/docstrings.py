"""Docstrings and signatures as Markdown.

They are read from the live objects, since the metrics and `audit()` get theirs at import.
"""

import inspect
import re
import textwrap

_LISTS = ("Parameters", "Attributes", "Returns", "Raises")


def markdown_of(doc, heading="**{}**"):
    """A docstring with NumPy-style sections."""
    opening, *rest = re.split(r"(?m)^(.+)\n-{3,}\n", doc)
    parts = [_prose(opening)]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        parts += [heading.format(title), _entries(body) if title in _LISTS else _prose(body)]
    return "\n\n".join(parts)


def _prose(text):
    text = re.sub(r" *# doctest: .*", "", text)
    text = re.sub(r"(?m)^(?![- ])(.+)\n- ", r"\1\n\n- ", text)  # A list needs a blank line.
    return re.sub(r"(?m)^>>> .+(\n.+)*", r"```pycon\n\g<0>\n```", text)


def _entries(text):
    entries = re.findall(r"(?m)^(\S.*)((?:\n+ .+)*)", text)
    return "\n".join(
        f"- `{name}`" + f": {' '.join(meaning.split())}" * bool(meaning)
        for name, meaning in entries
    )


def signature_of(name, thing):
    """The call, without annotations or `self`. An exception has none."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    call = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 90, subsequent_indent="    ")
    return f"```python\n{call}\n```"
