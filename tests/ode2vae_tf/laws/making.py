"""Models of laws that are written by hand, so that no search is needed."""

import numpy as np

from ode2vae_tf import Config, Forecaster
from ode2vae_tf.data.labels import Labels
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.equations.expressions import expression, number, symbol
from ode2vae_tf.equations.law import Law, Signal, State
from ode2vae_tf.models import lawful


def symbols(names):
    return [symbol(name) for name in names.split()]


def law_of(rates, seen, noise, diffusion=0.0, scale=1.0, turn=0.0, **parts):
    """Each of the states `seen` is a signal."""
    states = {
        name: State(
            expression(rate), 0.0, scale, number(0 if rate is symbol(f"{name}'") else diffusion)
        )
        for name, rate in rates.items()
    }
    signals = {name: Signal(symbol(name), number(noise**2), turn) for name in seen.split()}
    return Law(states, signals, **parts)


def model_of(law, gap, num_steps=1, config=None, members=None, **finding):
    """Its frames are the law's signals."""
    count, turns = len(law.signals), [one.turn for one in law.signals.values()]
    spec = DataSpec(
        (count,),
        gap,
        "gaussian",
        irregular=True,
        labels=Labels(columns=tuple(law.signals), control_columns=law.controls),
        angles=tuple((at, turn) for at, turn in enumerate(turns) if turn),
        controls=((0.0, 1.0, -9.0, 9.0),) * len(law.controls),
    )
    found = lawful.Finding("by hand", members or (law,), num_steps, (0.0,) * count, **finding)
    network = lawful.build(config or Config(method="law"), spec, found)
    network.sensor.readout.assign(np.eye(count))
    network.sensor.direct.assign(np.eye(count))
    return Forecaster(network)
