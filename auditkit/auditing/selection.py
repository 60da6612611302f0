"""Which checks run, and which must conclude."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditkit.auditing.settings import Settings
from auditkit.checks.catalogue import built_in_checks
from auditkit.checks.check import Check
from auditkit.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Selection:
    checks: tuple[Check, ...]
    left_out: dict[str, str]
    required: frozenset[str]


def select(settings: Settings, extra: Sequence[Check]) -> Selection:
    known = dict(built_in_checks())
    for own in extra:
        if not isinstance(own, Check):
            raise InputError(f"{own!r} is not a check. Decorate it with @auditkit.check().")
        if own.name in known:
            raise InputError(f"There are two checks named {own.name!r}. Rename one function.")
        known[own.name] = own
    chosen, skipped = _named(settings.checks, known), _named(settings.skip, known)
    required = _named(settings.require, known) | (set(settings.checks) & set(known))
    if both := sorted(required & skipped):
        raise InputError(f"{listing(both)} cannot be both required and skipped. Keep one.")
    _check_options(settings, known)
    left_out = dict.fromkeys(skipped, "It was left out by skip.")
    if chosen:
        others = set(known) - chosen - required - {own.name for own in extra}
        left_out |= dict.fromkeys(others, "It is not among the checks that were asked for.")
    return Selection(tuple(known.values()), left_out, frozenset(required))


def _named(names: Sequence[str], known: dict[str, Check]) -> set[str]:
    """The checks that these names of checks and families stand for."""
    choices = [*known, *dict.fromkeys(check.family for check in known.values())]
    for name in names:
        if name not in choices:
            raise InputError(f"There is no check or family {name!r}. {suggestion(name, choices)}")
    return {name for name, check in known.items() if name in names or check.family in names}


def _check_options(settings: Settings, known: dict[str, Check]) -> None:
    for name, options in (settings.check_options or {}).items():
        if name not in known:
            raise InputError(f"There is no check {name!r}. {suggestion(name, known)}")
        accepted = known[name].defaults
        for option in options:
            if option not in accepted:
                raise InputError(
                    f"{name} has no setting {option!r}. {suggestion(option, accepted)}"
                )
