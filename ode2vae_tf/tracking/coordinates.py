"""The few coordinates that say where the objects are: along a line, around a pivot, or free.

Places are complex numbers, x + i y, with y downwards. An angle is 0 where a thing hangs.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ode2vae_tf.tracking.tracks import Tracks, jitter

# How far a path may stray from a line or an arc, as a share of its spread: one that goes back and
# forth, and one that does not, which might be a flat throw.
_ASTRAY, _ASTRAY_ONCE = 0.07, 0.008
_ASTRAY_LINK = 0.15  # A link's ends are hard to see, at its joints.
# A path that bends less may be a straight one, seen through a lens.
_LEAST_BEND = 0.015
_LEVEL = math.sin(math.radians(3))
_LEAST_TURN = 0.1  # Radians.


class Chart(NamedTuple):
    """The objects' poses are linear in 1, the coordinates q, cos(q) and sin(q).

    Attributes:
        owners: For each coordinate, its object. One that carries another comes first.
        turns: For each coordinate, 2 pi if it is an angle, and otherwise 0.
        matrix: `[term, object, (x, y, angle)]`.
        pivots: For each object, the length of the arm that it hangs by, or 0.
        notes: For each object, how it moves, in words.
    """

    names: tuple[str, ...]
    owners: tuple[int, ...]
    turns: tuple[float, ...]
    matrix: np.ndarray
    pivots: tuple[float, ...]
    notes: tuple[str, ...]

    @property
    def bodies(self) -> tuple[tuple[str, ...], ...]:
        """The names of each object's coordinates."""
        pairs = list(zip(self.names, self.owners, strict=True))
        return tuple(tuple(n for n, owner in pairs if owner == at) for at in range(len(self.notes)))

    def poses(self, values: np.ndarray) -> np.ndarray:
        """Maps `[..., coordinate]` to `[..., object, 3]`, which is NaN for a hidden object."""
        terms = np.concatenate([values[..., :1] ** 0, values, np.cos(values), np.sin(values)], -1)
        poses = np.tensordot(np.nan_to_num(terms), self.matrix, 1)
        poses[np.isnan(terms) @ self.matrix.any(2)] = np.nan
        return poses


class _Arc(NamedTuple):
    """`turning` is exp(-i angle) in each frame. `joint` is the pivot's place, by term."""

    name: str
    pivot: np.ndarray
    turning: np.ndarray
    joint: dict[Any, complex]


class _Builder:
    """A term is 1, or a coordinate's name, or ("cos" or "sin", a name)."""

    def __init__(self, tracks: Tracks, known: np.ndarray, typed: Collection[str]) -> None:
        self.tracks, self.known, self.typed = tracks, known, typed
        self.values: dict[str, np.ndarray] = {}
        self.owners: dict[str, int] = {}
        self.places: dict[int, dict[Any, complex]] = {}
        self.angles: dict[int, dict[Any, float]] = {}
        self.arcs: dict[int, _Arc] = {}
        self.lengths: dict[int, float] = {}
        self.notes: dict[int, str] = {}
        objects = range(len(tracks.turns))
        waiting = [at for at in objects if not self.on_its_own(at)]
        for _ in objects:
            waiting = [at for at in waiting if not self.as_link(at)]
        for at in waiting:
            self.free(at)
        for at in objects:
            if at not in self.arcs and self.spins(at):
                self.turn(at)

    def name(self, stem: str, at: int) -> str:
        return f"{stem}{at + 1}" if len(self.tracks.turns) > 1 else stem

    def add(self, stem: str, at: int, values: np.ndarray) -> str:
        name = self.name(stem, at)
        self.values[name], self.owners[name] = values, at
        return name

    def path(self, at: int) -> np.ndarray:
        return np.asarray(self.tracks.poses[:, at, :2] @ [1, 1j])

    def usable(self, values: np.ndarray) -> np.ndarray:
        """Those of the known frames, unless the object hardly shows in them."""
        seen = np.isfinite(values)
        return values[seen & self.known if (seen & self.known).sum() > 7 else seen]

    def asks(self, at: int, *stems: str) -> bool:
        return any(self.name(stem, at) in self.typed for stem in stems)

    def on_its_own(self, at: int) -> bool:
        """Puts it on a line or an arc, if it keeps to one."""
        path, size = self.path(at), np.linalg.norm(self.tracks.shapes[at], axis=1).mean()
        points = self.usable(path)
        if points.std() < 0.15 * size and self.spins(at):
            self.places[at], self.notes[at] = {1: points.mean()}, "stays in place"
            return True
        way = np.exp(0.5j * np.angle(np.square(points - points.mean()).sum()))
        stem = "x" if abs(way.imag) < _LEVEL else "y" if abs(way.real) < _LEVEL else "s"
        way = {"x": way / way.real, "y": way / way.imag}.get(stem, way)
        along, across = (part((points - points.mean()) / way) for part in (np.real, np.imag))
        spread, bend, (centre, miss) = along.std(), _scatter(across), _circle(points)
        returns = _returns(along)
        if self.asks(at, "theta") or (
            returns
            and not self.asks(at, "x", "y", "s")
            and bend > _LEAST_BEND * spread
            and miss < min((_ASTRAY_LINK if self.spins(at) else _ASTRAY) * spread, bend / 2)
        ):
            self.hang(at, np.full(len(path), centre), {1: centre})
            self.notes[at] = f"swings about ({centre.real:.4g}, {centre.imag:.4g})"
            return True
        stem = "s" if self.asks(at, "s") else stem
        noise = jitter(np.imag(path / way)[:, None])
        is_straight = bend < max(
            spread * (_ASTRAY if returns else _ASTRAY_ONCE), 2 * min(noise, size / 20)
        )
        if self.asks(at, *{"x", "y"} - {stem}) or not (is_straight or self.asks(at, "s")):
            return False
        values = {"x": path.real, "y": path.imag}.get(stem, np.real(path / way))
        name = self.add(stem, at, values)
        self.places[at] = {1: self.usable(path - way * values).mean(), name: way}
        slope = math.degrees(math.atan2(abs(way.imag), abs(way.real)))
        self.notes[at] = f"moves along a line, {slope:.1f} degrees from level"
        return True

    def as_link(self, at: int) -> bool:
        """Hangs it from another, if it keeps to a circle in the frame that turns with that one."""
        for other, arc in list(self.arcs.items()):
            points = self.usable((self.path(at) - arc.pivot) * arc.turning.conj())
            if len(points) < 8 or self.asks(at, "x", "y"):
                continue
            centre, miss = _circle(points)
            if miss < _ASTRAY_LINK * points.std():
                joint = arc.joint | _turned(arc.name, centre)
                self.hang(at, arc.pivot + centre * arc.turning, joint)
                self.notes[at] = f"swings from object {other + 1}"
                return True
        return False

    def hang(self, at: int, pivot: np.ndarray, joint: dict[Any, complex]) -> None:
        arm = (self.path(at) - pivot) / 1j
        self.lengths[at] = length = float(np.median(np.abs(self.usable(arm))))
        # What lies far off the arc was something else.
        angles = np.where(abs(abs(arm) / length - 1) < 0.3, -np.angle(arm), np.nan)
        if self.tracks.turns[at]:  # A link's own direction may be the more exact.
            doubled = np.exp(2j * (self.tracks.poses[:, at, 2] - angles))
            own = angles + np.angle(doubled / np.nanmean(doubled)) / 2
            angles = min(angles, own, key=lambda one: jitter(_unwrapped(one)[:, None]))
        name = self.add("theta", at, _unwrapped(angles))
        self.arcs[at] = _Arc(name, pivot, np.exp(-1j * angles), joint)
        self.places[at], self.angles[at] = joint | _turned(name, 1j * length), {name: 1.0}

    def free(self, at: int) -> None:
        x, y = self.add("x", at, self.path(at).real), self.add("y", at, self.path(at).imag)
        self.places[at], self.notes[at] = {x: 1, y: 1j}, "moves freely"

    def spins(self, at: int) -> bool:
        """A blurred ball seems to turn too, but only with its heading."""
        angle, steps = self.tracks.poses[:, at, 2], np.gradient(self.path(at))
        spread = self.usable(angle).std()
        if not self.tracks.turns[at] or spread < max(_LEAST_TURN, 5 * jitter(angle[:, None])):
            return False
        return bool(abs(np.nanmean(np.exp(2j * (angle + np.angle(steps))))) < 0.9 or spread < 0.3)

    def turn(self, at: int) -> None:
        angle, own = self.tracks.poses[:, at, 2], [k for k, v in self.owners.items() if v == at]
        if len(own) == 1:
            both = np.isfinite(angle + self.values[own[0]])
            slope, level = np.polyfit(self.values[own[0]][both], angle[both], 1)
            if np.std((angle - slope * self.values[own[0]])[both]) < _ASTRAY * angle[both].std():
                self.angles[at] = {1: level, own[0]: slope}
                self.notes[at] += ", and rolls"
                return
        self.angles[at] = {self.add("angle", at, angle): 1.0}
        self.notes[at] += ", and turns"


def choose(
    tracks: Tracks, known: np.ndarray, typed: Collection[str]
) -> tuple[Tracks, Chart, np.ndarray]:
    """Returns the tracks with each link after what it hangs from, and the coordinates by frame.

    Args:
        known: The frames to which lines and arcs are fitted.
        typed: The names in the user's equations. Those of coordinates decide the form.
    """
    objects, arcs = range(len(tracks.turns)), _Builder(tracks, known, ()).arcs
    order = sorted(objects, key=lambda at: len(arcs[at].joint) if at in arcs else 1)
    tracks = tracks._replace(
        poses=tracks.poses[:, order],
        turns=tuple(tracks.turns[at] for at in order),
        shapes=tuple(tracks.shapes[at] for at in order),
    )
    built = _Builder(tracks, known, typed)
    names = sorted(built.values, key=built.owners.__getitem__)
    terms: Sequence[Any] = [1, *names, *((wave, name) for wave in ("cos", "sin") for name in names)]
    places = np.array([[built.places[at].get(term, 0j) for at in objects] for term in terms])
    angles = [[built.angles.get(at, {}).get(term, 0.0) for at in objects] for term in terms]
    chart = Chart(
        tuple(names),
        tuple(built.owners[name] for name in names),
        tuple(2 * math.pi * name.startswith(("theta", "angle")) for name in names),
        np.stack([places.real, places.imag, angles], -1),
        tuple(built.lengths.get(at, 0.0) for at in objects),
        tuple(built.notes[at] for at in objects),
    )
    return tracks, chart, np.stack([built.values[name] for name in names], 1)


def _turned(name: str, arm: complex) -> dict[Any, complex]:
    return {("cos", name): arm, ("sin", name): -1j * arm}


def _unwrapped(angles: np.ndarray) -> np.ndarray:
    seen, angles = np.isfinite(angles), angles.copy()
    angles[seen] = np.unwrap(angles[seen])
    return angles


def _scatter(errors: np.ndarray) -> float:
    """Their deviation, but for a few wild ones."""
    return float(np.quantile(np.abs(errors - np.median(errors)), 0.9) / 1.645)


def _returns(values: np.ndarray) -> bool:
    back, forth = (np.max(np.maximum.accumulate(one) - one) for one in (values, -values))
    return bool(min(back, forth) > 0.15 * np.ptp(values))


def _circle(points: np.ndarray) -> tuple[complex, float]:
    """Returns its centre, and how far the points lie from it."""
    middle, unit = points.mean(), points.std() or 1.0
    points = (points - middle) / unit

    def misses(centre: np.ndarray) -> np.ndarray:
        distances = np.abs(points - complex(*centre))
        return np.asarray(distances - np.median(distances))

    inputs = np.column_stack([2 * points.real, 2 * points.imag, np.ones(len(points))])
    start = np.linalg.lstsq(inputs, np.abs(points) ** 2)[0][:2]
    found = scipy.optimize.least_squares(misses, start, loss="cauchy", f_scale=0.02, max_nfev=60).x
    return middle + unit * complex(*found), unit * _scatter(misses(found))
