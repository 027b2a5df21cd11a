"""Options, each declared once as a field of a frozen dataclass that validates itself."""

import dataclasses
import difflib
import math
import numbers
import os
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

from vae_zoo.core.errors import InputError

MAX_SEED = 2**31 - 1
AnyOptions = TypeVar("AnyOptions", bound="Options")


@dataclasses.dataclass(frozen=True)
class Rule:
    """An option's help text and the values that it accepts."""

    help: str
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None


def option(default: Any, help: str, **limits: Any) -> Any:
    """Declares a field of an `Options` class. `limits` are the other fields of `Rule`."""
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **limits)})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Base class whose fields are bool, int, float, str, a tuple of one of them, or optional."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        for name in sorted(values.keys() - cls.names()):
            require_choice("option", name, cls.names())
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def replace(self, **changes: Any) -> Self:
        return self.from_dict(self.to_dict() | changes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """How a table is read."""

    columns: tuple[str, ...] = option((), "The values' columns, if not all the others.")
    drop_columns: tuple[str, ...] = option((), "Columns to leave out, by name or as in B*.")
    header_line: int | None = option(
        None, "The line, from 1, that names a table's columns; 0 if none does.", minimum=0
    )
    encoding: str = option("", "A table's text encoding, as in cp1252; detected if not given.")
    sheet: str = option("", "Which sheet of a workbook to read; the first if not given.")
    decimal: str = option("auto", "A table's decimal mark.", choices=("auto", "point", "comma"))


def as_flags(values: Mapping[str, Any]) -> str:
    """Spells options as a command line would. Those that are None are left out."""

    def flag(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no{name}"
        return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"

    return " ".join(flag(name, value) for name, value in values.items() if value is not None)


def require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        close = difflib.get_close_matches(value.lower(), choices, n=1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        raise InputError(f"Unknown {what} '{value}'.{hint} Choose from: {', '.join(choices)}.")


def require_count(name: str, value: Any, minimum: int) -> None:
    if not isinstance(value, numbers.Integral) or not minimum <= int(value) <= MAX_SEED:
        raise InputError(
            f"'{name}' must be a whole number from {minimum} to {MAX_SEED}, but it is {value!r}."
        )


def scalar_type(field: dataclasses.Field[Any]) -> type:
    """Returns T for a field of type `T`, `T | None` or `tuple[T, ...]`."""
    return typing.cast(type, (typing.get_args(field.type) or [field.type])[0])


def is_tuple(field: dataclasses.Field[Any]) -> bool:
    return typing.get_origin(field.type) is tuple


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    if value is None and type(None) in typing.get_args(field.type):
        return None
    if not is_tuple(field):
        return _checked_scalar(field, value)
    if not isinstance(value, list | tuple):
        raise InputError(f"'{field.name}' must be a list, but it is {value!r}.")
    return tuple(_checked_scalar(field, item) for item in value)


_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
    str: (str | os.PathLike, "text"),
}


def _checked_scalar(field: dataclasses.Field[Any], value: Any) -> Any:
    rule: Rule = field.metadata["rule"]
    kind = scalar_type(field)
    accepted, description = _ACCEPTED[kind]

    def require(holds: bool, expected: str) -> None:
        if not holds:
            raise InputError(f"'{field.name}' must be {expected}, but it is {value!r}.")

    require(isinstance(value, accepted) and isinstance(value, bool) == (kind is bool), description)
    require(kind is not float or math.isfinite(value), description)
    require(rule.minimum is None or value >= rule.minimum, f"at least {rule.minimum}")
    require(rule.above is None or value > rule.above, f"above {rule.above}")
    require(rule.maximum is None or value <= rule.maximum, f"at most {rule.maximum}")
    if rule.choices:
        require_choice(field.name, value, rule.choices)
    return kind(value)


def given_or_default(config: object, kind: type[AnyOptions]) -> AnyOptions:
    """Checks the second argument of `fit`, where users of scikit-learn put labels."""
    if config is None:
        return kind()
    if not isinstance(config, kind):
        package = kind.__module__.partition(".")[0]
        raise InputError(
            f"'config' must be a {package}.Config, but it is {type(config).__name__}. Call "
            "fit(data), or fit(data, Config(...), run_dir). Only the zoo takes labels, as labels=."
        )
    return config
