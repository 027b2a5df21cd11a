"""Writes the small files that stored runs are trained on. Each function takes the path."""

import av
import numpy as np
import pandas as pd
import scipy


def _noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def swing(path, rows=300):
    times = 0.1 * np.arange(rows)
    values = 40 + 5 * np.exp(-0.03 * times) * np.cos(3 * times) + 0.05 * _noise(rows)
    pd.DataFrame({"time": times, "x": values, "g": 9.81}).round(3).to_csv(path, index=False)


def short_swing(path):
    swing(path, rows=80)


def swing_with_a_code(path):
    """The logger wrote -999 where it had no value."""
    swing(path, rows=80)
    table = pd.read_csv(path)
    table.loc[[9, 30, 31, 47], "x"] = -999
    table.to_csv(path, index=False)


def far_from_zero(path):
    trials, times = np.divmod(np.arange(120), 10)
    values = 1e9 + np.sin(0.5 * times + trials)
    pd.DataFrame({"trial": trials, "t": 0.5 * times, "x": values}).round(4).to_csv(
        path, index=False
    )


def compass(path):
    """A heading that swings about north, at dates."""
    seconds = np.arange(260)
    heading = (20 * np.cos(0.35 * seconds) + 0.2 * _noise(260)) % 360
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s")
    pd.DataFrame({"date": dates, "heading_deg": heading.round(2)}).to_csv(path, index=False)


def vane(path):
    """A heading about north with two periods, which no single link has."""
    steps = np.arange(260)
    heading = 20 * np.cos(0.35 * steps) + 12 * np.cos(0.22 * steps + 1) + 0.2 * _noise(260)
    pd.DataFrame({"t": steps, "heading_deg": (heading % 360).round(2)}).to_csv(path, index=False)


def pendulum(path):
    """It goes over the top."""

    def rates(state, _):
        return [state[1], -9 * np.sin(state[0]) - 0.03 * state[1]]

    times = 0.05 * np.arange(400)
    angle = scipy.integrate.odeint(rates, [0, 7], times, rtol=1e-9)[:, 0] + 0.005 * _noise(400)
    table = pd.DataFrame({"time": times, "theta_rad": angle % (2 * np.pi)})
    table.round(3).to_csv(path, index=False)


def clip(path):
    down, across = np.mgrid[:8, :16]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, width=16, height=8)
        stream.options = {"crf": "12"}
        for centre in 7.5 + 4 * np.cos(2 * np.pi * np.arange(120) / 13.4):
            spot = np.uint8(20 + 200 * np.exp(-((across - centre) ** 2 + (down - 4) ** 2) / 6))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(spot, "gray")))
        container.mux(stream.encode())


def rig(path, rows=400):
    """A driven spring that hardens."""
    times = np.arange(rows) / 10
    push = np.convolve(_noise(rows + 4), np.ones(5) / 3, "valid")

    def rates(state, time):
        force = 4 * np.interp(time, times, push) - 4 * state[0] - 2 * state[0] ** 3
        return [state[1], force - 0.6 * state[1]]

    response = scipy.integrate.odeint(rates, [0, 0], times, hmax=0.05)[:, 0]
    response += 0.003 * _noise(2, rows)[1]
    pd.DataFrame({"time": times, "u": push, "y": response}).round(4).to_csv(path, index=False)


def short_rig(path):
    rig(path, rows=120)


def trials(path):
    trial, step = np.divmod(np.arange(96), 8)
    angle = 0.5 * step + trial
    table = {"trial": trial, "time": 0.25 * step, "x": np.cos(angle), "y": 5 + np.sin(angle)}
    pd.DataFrame(table).round(3).to_csv(path, index=False)


def patients(path, therapies=("diet", "pill", "surgery")):
    noise = _noise(60, 3)
    table = pd.DataFrame({"age": 50 + 10 * noise[:, 0], "pulse": 70 + 5 * noise[:, :2].sum(1)})
    table["therapy"] = np.array(therapies)[np.digitize(noise[:, 2], [-0.5, 0.5])]
    table["outcome"] = np.where(noise[:, 0] > 0, "worse", "better")
    table.loc[[3, 17], "pulse"] = np.nan
    table.loc[::4, "outcome"] = None
    table.round(1).to_csv(path, index=False)


def patients_without_therapy(path):
    """One of its levels is spelled as a missing value often is."""
    patients(path, ("None", "pill", "surgery"))
