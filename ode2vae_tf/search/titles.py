"""A few words for a law, in the table of candidates."""

from ode2vae_tf.equations.expressions import ZERO
from ode2vae_tf.equations.law import TIME, Law


def of(law: Law) -> str:
    moving = [name for name, state in law.states.items() if not state.is_slow]
    if not moving:
        return "constant levels"
    if law.has_network:
        return f"{len(moving)} hidden states, moved by a network"
    slow = [name for name in law.states if name not in moving]
    seen = [name for name in moving if name in law.signals]
    hidden = [name for name in law.positions if name not in law.signals]
    features = {
        "a chain of links": "gravity1" in law.parameters,
        "a wall": any(not wall.others for wall in law.walls),
        "collisions": any(wall.others for wall in law.walls),
        "a periodic force": any(TIME in state.rate.symbols for state in law.states.values()),
        f"{len(hidden)} hidden oscillator{'s' if len(hidden) > 1 else ''}": hidden and seen,
        "drifting offsets": any(name.startswith("level") for name in slow),
        "drifting coefficients": any(name.startswith("drift") for name in slow),
        "each sequence's own constants": any(law.states[name].diffusion is ZERO for name in slow),
        "state-dependent noise": any(name.startswith(("relative", "swing")) for name in law.noises),
    }
    order = "second" if set(seen) & set(law.positions) else "first"
    names = ", ".join(seen) if len(seen) <= 3 else f"{len(seen)} values"
    hidden_order = f"{len(moving)} hidden states"
    return "; ".join(
        [
            f"{order} order in {names}" if seen else hidden_order,
            *(name for name, has in features.items() if has),
        ]
    )


def progress(law: Law) -> str:
    count = len(law.free)
    return f"Tried {count} parameter{'' if count == 1 else 's'}: {of(law)}"
