"""Lists what a program can be written against: names, signatures, tuples' items and flags."""

import dataclasses
import inspect


def describe(value):
    """Returns one line for a function, and a dictionary of its own members for a class."""
    if inspect.isclass(value):
        members = {
            name: describe(getattr(value, name))
            for owner in value.__mro__
            if owner.__module__.startswith(("ode2vae_tf", "vae_zoo"))
            for name in vars(owner)
            if not name.startswith("_") or name in ("__init__", "__call__")
        }
        if dataclasses.is_dataclass(value):
            members |= dict.fromkeys((field.name for field in dataclasses.fields(value)), "")
        return members | ({"_fields": " ".join(value._fields)} if issubclass(value, tuple) else {})
    if not inspect.isfunction(value) and not inspect.ismethod(value):
        return ""
    return " ".join(map(_parameter, inspect.signature(value).parameters.values()))


def _parameter(parameter):
    """As in "name", "name=" with a default, ":name" by keyword only, "*name" and "**name"."""
    marks = {
        parameter.KEYWORD_ONLY: ":",
        parameter.VAR_POSITIONAL: "*",
        parameter.VAR_KEYWORD: "**",
    }
    optional = parameter.default is not parameter.empty
    return marks.get(parameter.kind, "") + parameter.name + "=" * optional
