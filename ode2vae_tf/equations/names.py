"""Turns the names of columns into those that equations can spell."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

from ode2vae_tf.equations.functions import FUNCTIONS
from ode2vae_tf.equations.law import TIME

_UNIT = re.compile(r"\s*[(\[].*[)\]]\s*$")
_RESERVED = frozenset([TIME, "pi", *FUNCTIONS, *keyword.kwlist])


def identifiers(labels: Iterable[str]) -> list[str]:
    """ "Angle 1 (deg)" becomes "Angle_1". Names that would clash get an underscore at the end."""
    names: list[str] = []
    for label in labels:
        plain = unicodedata.normalize("NFKC", _UNIT.sub("", label) or label)
        name = plain if plain.isidentifier() else "_".join(re.findall(r"\w+", plain))
        if not name.isidentifier():
            name = "x" + re.sub(r"[^0-9A-Za-z_]", "", name)
        while name in _RESERVED or name in names:
            name += "_"
        names.append(name)
    return names
