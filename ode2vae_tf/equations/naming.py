"""How equations spell the data's columns, and names that each mean one thing."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable

from ode2vae_tf.equations.expressions import Expression, substituted, symbol, terms_of, total
from ode2vae_tf.equations.functions import FUNCTIONS
from ode2vae_tf.equations.law import TIME, Law


def identifier(name: str) -> str:
    """Turns "Angle (deg)" into "Angle_deg". A word that has a meaning already gets a final "_"."""
    letters = [one if f"a{one}".isidentifier() else " " for one in normalised(name)]
    word = "_".join("".join(letters).split())
    if not word.isidentifier():
        return f"x_{word}"
    return f"{word}_" if keyword.iskeyword(word) or word in (TIME, "pi", *FUNCTIONS) else word


def normalised(name: str) -> str:
    """As Python reads a name: the micro sign is the letter mu."""
    return unicodedata.normalize("NFKC", name)


def spelled(columns: Iterable[str]) -> tuple[str, ...]:
    """Returns a distinct identifier for each column."""
    columns = list(columns)
    names: list[str] = []
    for column in columns:
        name = identifier(column)
        is_free = name not in names and (name == column or name not in columns)
        names.append(name if is_free else fresh(f"{name}_", [*names, *columns]))
    return tuple(names)


def fresh(stem: str, taken: Collection[str]) -> str:
    names = (f"{stem}{count}" for count in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def names_in(law: Law) -> set[str]:
    return {*law.states, *law.signals, *law.parameters, *law.controls}


def unambiguous(law: Law) -> Law:
    """Returns the same law, in which a state that has a column's name is that column.

    Where the two differ by a constant, the state takes it in. Otherwise it gets another name.
    """
    for name in [name for name in law.signals if name in law.states]:
        state, mean = symbol(name), law.signals[name].mean
        rest = total(term for term in terms_of(mean) if term is not state)
        if state not in terms_of(mean) or not rest.symbols <= set(law.parameters):
            stem = f"{name}_" if re.search(r"\d$", name) else name
            law = _renamed(law, name, fresh(stem, names_in(law)))
        elif mean is not state:
            law = _shifted(law, name, rest)
    return law


def _renamed(law: Law, old: str, new: str) -> Law:
    names = {name: new + name[len(old) :] for name in law.states if name.rstrip("'") == old}
    symbols = {name: symbol(other) for name, other in names.items()}
    law = law.mapped(lambda formula: substituted(formula, symbols))
    return law.replace(
        states={names.get(name, name): state for name, state in law.states.items()},
        walls=tuple(w._replace(position=names.get(w.position, w.position)) for w in law.walls),
    )


def _shifted(law: Law, name: str, offset: Expression) -> Law:
    law = law.mapped(lambda formula: substituted(formula, {name: symbol(name) - offset}))
    state, value = law.states[name], substituted(offset, law.values).leaf
    return law.replace(
        states={**law.states, name: state._replace(centre=state.centre + value)},
        signals={**law.signals, name: law.signals[name]._replace(mean=symbol(name))},
        walls=tuple(
            wall._replace(place=wall.place + offset) if wall.position == name else wall
            for wall in law.walls
        ),
    )
