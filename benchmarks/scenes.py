"""Seeded clips of simple mechanics, filmed as a phone would: see `benchmarks.clips`.

Paths are in pixels from the top left corner, and come from closed forms or from small steps.
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

WIDTH, HEIGHT = 480, 360
GIVEN = 0.7  # The share of a clip that is trained on.
_SHUTTER = np.array([-0.15, 0.0, 0.15])  # Of a frame.
_FINE = 2e-4  # Seconds.


class Body(NamedTuple):
    """A disc, or a box with round corners. `path` maps times to `[time, (x, y, angle)]`."""

    path: Callable[[np.ndarray], np.ndarray]
    radius: float
    box: tuple[float, float] = (0.0, 0.0)
    pivot: tuple[float, float] | None = None


class Scene(NamedTuple):
    """`constants` are named "KIND OBJECT", with the objects counted from 0."""

    bodies: list[Body]
    constants: dict[str, float]
    seconds: float
    rate: int = 30


def _path(*parts: Callable[[np.ndarray], np.ndarray | float]) -> Callable[..., np.ndarray]:
    return lambda t: np.stack([part(t) + 0 * t for part in (*parts, lambda _: 0.0)[:3]], -1)


def _sampled(times: np.ndarray, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda t: np.interp(t, times, values)


def throws(rng: np.random.Generator, count: int, stick: bool = False) -> Scene:
    gravity, seconds = rng.uniform(900, 1200), 1.3

    def thrown(side: int) -> Body:
        start, speed = WIDTH / 2 - side * rng.uniform(170, 200), side * rng.uniform(230, 280)
        top, peak, spin = rng.uniform(40, 60), rng.uniform(0.62, 0.68), stick * rng.uniform(4, 7)
        path = _path(
            lambda t: start + speed * t,
            lambda t: top + 20 * (1 - side) + gravity * (t - peak) ** 2 / 2,
            lambda t: spin * t,
        )
        return Body(path, 5, (24, 2)) if stick else Body(path, rng.uniform(10, 15))

    bodies = [thrown(side) for side in (1, -1)[:count]]
    return Scene(bodies, {f"gravity {at}": gravity for at in range(count)}, seconds, 60)


def bounces(rng: np.random.Generator, count: int, drifts: bool = False) -> Scene:
    gravity, seconds = rng.uniform(900, 1300), 5.0
    times, bodies, constants = np.arange(-0.1, seconds + 0.1, _FINE), [], dict[str, float]()
    for at in range(count):
        kept, drop = rng.uniform(0.87, 0.93), rng.uniform(220, 270)
        speeds = (2 * gravity * drop) ** 0.5 * kept ** np.arange(60)
        starts = np.cumsum([0, *2 * speeds / gravity]) - speeds[0] / gravity
        flight = np.searchsorted(starts, times) - 1
        since = times - starts[flight]
        down = _sampled(times, 320 - speeds[flight] * since + gravity * since**2 / 2)
        start, speed = (60, rng.uniform(55, 70)) if drifts else (WIDTH * (at + 1) / (count + 1), 0)
        across = _sampled(times, start + speed * times)
        bodies.append(Body(_path(across, down), rng.uniform(11, 17)))
        constants |= {f"gravity {at}": gravity, f"restitution {at}": kept}
    return Scene(bodies, constants, seconds)


def springs(rng: np.random.Generator, count: int) -> Scene:
    times, bodies, constants = np.arange(-0.1, 8.1, _FINE), [], {}
    for at in range(count):
        stiffness, decay = rng.uniform(15, 60), rng.uniform(0.03, 0.12)
        phase = (stiffness - decay**2) ** 0.5 * times + rng.uniform(0, 6)
        down = 200 + rng.uniform(50, 100) * np.exp(-decay * times) * np.cos(phase)
        across = WIDTH * (at + 1) / (count + 1)
        path = _path(_sampled(times, across + 0 * times), _sampled(times, down))
        bodies.append(Body(path, 3, (rng.uniform(10, 16), rng.uniform(10, 16)), (across, 0)))
        constants[f"stiffness {at}"] = stiffness
    return Scene(bodies, constants, 8.0)


def pendulums(rng: np.random.Generator, count: int) -> Scene:
    times, bodies, constants = np.arange(-0.1, 8.1, 1e-3), [], {}
    for at in range(count):
        length, pivot = rng.uniform(170, 270), (WIDTH * (at + 0.5) / count, 30.0)
        stiffness, start = 4000 / length, rng.uniform(0.6, 0.9) / count
        angle = scipy.integrate.odeint(
            lambda s, _, k: [s[1], -k * np.sin(s[0]) - 0.08 * s[1]], [start, 0], times, (stiffness,)
        )[:, 0]
        across, down = pivot[0] + length * np.sin(angle), pivot[1] + length * np.cos(angle)
        path = _path(_sampled(times, across), _sampled(times, down))
        bodies.append(Body(path, rng.uniform(10, 16), pivot=pivot))
        constants[f"pull {at}"] = stiffness
    return Scene(bodies, constants, 8.0)


def collisions(rng: np.random.Generator, count: int) -> Scene:
    """Carts on a level track, between two walls."""
    masses, kept, half = np.cumprod([1, *rng.uniform(1.3, 2.5, count - 1)]), 0.92, 26.0
    times, places = np.arange(-0.1, 8.1, _FINE), np.linspace(90, 390, count)
    speeds, rows = np.array([rng.uniform(200, 260), *rng.uniform(-90, -40, count - 1)]), []
    for _ in times:
        rows.append(places := places + speeds * _FINE)
        for a, b in itertools.pairwise(range(count)):
            if places[b] - places[a] < 2 * half and speeds[a] > speeds[b]:
                push = (1 + kept) * (speeds[a] - speeds[b]) / (1 / masses[a] + 1 / masses[b])
                speeds[[a, b]] += push * np.array([-1 / masses[a], 1 / masses[b]])
        speeds[(abs(places - WIDTH / 2) > 195) & ((places - WIDTH / 2) * speeds > 0)] *= -0.95
    paths = [_path(_sampled(times, row), lambda _: 220.0) for row in np.transpose(rows)]
    ratios = {f"mass_ratio {at}": masses[at] / masses[at - 1] for at in range(1, count)}
    return Scene([Body(path, 4, (half - 4, 10)) for path in paths], ratios, 8.0)


def pucks(rng: np.random.Generator) -> Scene:
    """Two discs on an air table, which meet off centre."""
    ratio, radius, moment = rng.uniform(1.3, 2.5), 18.0, 1.0
    normal = np.exp(1j * rng.uniform(0.3, 0.6))
    places = 225 + 180j + np.array([0, 2 * radius * normal])
    before = np.array([rng.uniform(130, 170), -rng.uniform(60, 90) + 20j])
    push = 1.9 * ((before[0] - before[1]) / normal).real / (1 + 1 / ratio)
    after = before + push * normal * np.array([-1, 1 / ratio])
    times = np.array([-1, moment, 4])
    rows = np.stack([places - 2 * before, places, places + 3 * after], 1)
    paths = [_path(_sampled(times, row.real), _sampled(times, row.imag)) for row in rows]
    return Scene([Body(path, radius) for path in paths], {"mass_ratio 1": ratio}, 2.1, 60)


SCENES: dict[str, Callable[[np.random.Generator], Scene]] = {
    "throw": lambda rng: throws(rng, 1),
    "two_throws": lambda rng: throws(rng, 2),
    "thrown_stick": lambda rng: throws(rng, 1, stick=True),
    "bounce": lambda rng: bounces(rng, 1),
    "drifting_bounce": lambda rng: bounces(rng, 1, drifts=True),
    "two_bounces": lambda rng: bounces(rng, 2),
    "spring": lambda rng: springs(rng, 1),
    "three_springs": lambda rng: springs(rng, 3),
    "pendulum": lambda rng: pendulums(rng, 1),
    "two_pendulums": lambda rng: pendulums(rng, 2),
    "two_carts": lambda rng: collisions(rng, 2),
    "three_carts": lambda rng: collisions(rng, 3),
    "pucks": pucks,
}


def frames(scene: Scene, rng: np.random.Generator, shake: float = 0.5) -> Iterator[np.ndarray]:
    """The light drifts and flickers, and the view shakes by so many pixels. Half have shadows."""
    count = round(scene.seconds * scene.rate)
    wall = rng.uniform(110, 160, 3) + sum(
        size * _smooth(rng, (HEIGHT, WIDTH, 3), (blur, blur, colour))
        for size, blur, colour in ((14, 30, 0.7), (9, 6, 2), (6, 1.5, 2))
    )
    hues = rng.uniform(0, 6.3) + 2.1 * np.arange(len(scene.bodies))
    colours = 125 + 105 * np.cos(hues[:, None] + [0, 2.1, 4.2])
    shadow, shifts = 0.25 * rng.integers(2), shake * _smooth(rng, (count, 2), (3, 0))
    shifts -= shifts[: round(GIVEN * count)].mean(0)  # Tracks are in those frames' mean view.
    light, slope = 1 + 0.03 * _smooth(rng, (count,), 40), 0.02 * _smooth(rng, (count,), 40)
    light += rng.normal(0, 0.005, count)
    noise = rng.normal(0, 2, (2 * HEIGHT, WIDTH, 3)).astype(np.float32)
    for at in range(count):
        frame = _shifted(wall.astype(np.float32), shifts[at])
        for body, colour in zip(scene.bodies, colours, strict=True):
            poses = body.path((at + _SHUTTER) / scene.rate) + np.append(shifts[at], 0)
            if body.pivot:
                along = np.linspace(body.pivot + shifts[at], poses[1, :2], 400).astype(int).clip(0)
                frame[along[:, 1], along[:, 0]] *= 0.7
            _draw(frame, body, poses + np.array([9, 12, 0]), np.zeros(3), shadow, 8)
            _draw(frame, body, poses, colour, 1, 1)
        frame *= (light[at] + slope[at] * np.linspace(-1, 1, WIDTH))[:, None]
        yield (frame + noise[rng.integers(HEIGHT) :][:HEIGHT]).clip(0, 255).astype(np.uint8)


def write(path: Path, pictures: Iterator[np.ndarray], rate: int) -> None:
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "23", "preset": "veryfast"})
        for at, picture in enumerate(pictures):
            if not at:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def _smooth(rng: np.random.Generator, shape: tuple[int, ...], blur: object) -> np.ndarray:
    values = scipy.ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return np.asarray(values / np.sqrt(np.square(values).mean()))


def _shifted(image: np.ndarray, shift: np.ndarray) -> np.ndarray:
    for axis, by in zip((1, 0), shift.tolist(), strict=True):
        rows, part = np.arange(image.shape[axis]) - int(by // 1), by % 1
        near, far = (image.take(rows - step, axis, mode="clip") for step in (0, 1))
        image = (1 - part) * near + part * far
    return image


def _draw(
    frame: np.ndarray, body: Body, poses: np.ndarray, colour: np.ndarray, opacity: float, edge: int
) -> None:
    """Averages the poses, as an open shutter does. A body is lit from one side."""
    reach = body.radius + np.hypot(*body.box) + edge + np.ptp(poses[:, :2], axis=0)
    low, high = ((poses[1, :2] + side * reach).astype(int).clip(0) for side in (-1, 1))
    part = frame[low[1] : high[1], low[0] : high[0]]
    down, across = np.indices(part.shape[:2]) + 0.5 + low[::-1, None, None]
    total = np.zeros_like(part)
    for x, y, angle in poses:
        own = (across - x + 1j * (down - y)) * np.exp(1j * angle)
        beyond = np.hypot(
            (abs(own.real) - body.box[0]).clip(0), (abs(own.imag) - body.box[1]).clip(0)
        )
        cover = opacity * (0.5 + (body.radius - beyond) / edge).clip(0, 1)[..., None]
        shade = 0.9 - 0.15 * own.real[..., None] / (body.radius + body.box[0])
        total += part + cover * (colour * shade - part)
    part[:] = total / len(poses)
