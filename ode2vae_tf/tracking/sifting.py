"""Tells objects from shadows, strings, parts of other objects, and what only passes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.tracking.sprites import Sprite
from ode2vae_tf.tracking.tracks import jitter

# Of an object's usual score. With less, it is hidden.
VISIBLE = 0.25
# Shares of the best object's travel and presence that another must have.
_NEAR, _BRIEF = 0.08, 0.5
# What moves in step with another is a part of it, or its reflection, if it has less than these
# shares of its score or its travel.
_MINOR, _SHORTER, _IN_STEP = 0.2, 0.4, 0.03
_ERRATIC = 0.2  # Jitter, as a share of the travel.


class Found(NamedTuple):
    """A sprite with its best pose in each frame, its score there, and its usual rigidity."""

    sprite: Sprite
    poses: np.ndarray
    scores: np.ndarray
    rigidity: float = 0.0

    @property
    def seen(self) -> np.ndarray:
        return np.asarray(self.scores > VISIBLE * max(np.quantile(self.scores, 0.85), 0))

    @property
    def usual(self) -> float:
        return float(np.median(self.scores[self.seen]))

    @property
    def total(self) -> float:
        return float(self.scores.clip(0).sum())

    @property
    def travel(self) -> float:
        """In pixels, of its centre and its rim."""
        poses = self.poses[self.seen]
        rim = self.sprite.radius * np.exp(2j * poses[:, 2]).std() / 2
        return float(np.hypot(np.hypot(*poses[:, :2].std(0)), rim))

    @property
    def moves(self) -> bool:
        return bool(self.seen.sum() > 3 and self.travel > max(1, 0.15 * self.sprite.thickness))

    @property
    def is_string(self) -> bool:
        return self.sprite.thickness < 3.5 and self.sprite.radius > 5 * self.sprite.thickness


def along(one: Found, rows: np.ndarray) -> Found:
    """Returns it in all the frames that a `Follower` gave, by its centre if that is smoother."""
    sprite, poses = one.sprite, rows[:, :3]
    if jitter(rows[:, 3:]) < 0.7 * jitter(rows[:, :2]):
        sprite = Sprite(sprite.layers, sprite.origin, False, sprite.is_shade)
        poses = np.column_stack([rows[:, 3:], 0 * rows[:, 3]])
    poses = np.where(_strays(poses, sprite.radius)[:, None], np.nan, poses)
    return Found(sprite, poses, one.usual * np.isfinite(poses[:, 0]), one.rigidity)


def _strays(poses: np.ndarray, radius: float) -> np.ndarray:
    """Marks where a track has leapt onto a likeness that stands still."""
    rows, strays = np.flatnonzero(np.isfinite(poses[:, 0])), np.zeros(len(poses), bool)
    if len(rows) > 3:
        speeds = np.hypot(*np.diff(poses[rows, :2], axis=0).T) / np.diff(rows).clip(1, 3)
        runs = np.split(rows, 1 + np.flatnonzero(speeds > 4 * (radius + np.quantile(speeds, 0.8))))
        for run in runs:
            strays[run] = poses[run, :2].std(0).max() < _NEAR * poses[rows, :2].std(0).max()
    return strays


def standing_out(found: Sequence[Found], in_order: bool = False) -> list[int]:
    """Returns the objects' indices. `in_order` says that their frames follow one another."""
    ranked = [
        at
        for at, one in enumerate(found)
        if one.moves and not (in_order and _ERRATIC * one.travel < jitter(one.poses[:, :2]))
    ]
    ranked.sort(key=lambda at: (found[at].is_string, found[at].sprite.is_shade, -found[at].total))
    chosen = ranked[:1]
    for at in ranked[1:]:
        one, best = found[at], found[ranked[0]]
        if not one.is_string and not any(_belongs(one, found[other]) for other in chosen):
            is_brief = one.seen.mean() < _BRIEF * best.seen.mean() and one.total < best.total
            chosen += [] if is_brief or one.travel < _NEAR * best.travel else [at]
    presence = max((found[at].seen.mean() for at in chosen if found[at].rigidity > 0.8), default=0)
    return [at for at in chosen if found[at].seen.mean() >= _BRIEF * presence]


def _belongs(one: Found, leader: Found) -> bool:
    both = one.seen & leader.seen
    is_minor = one.total < _MINOR * leader.total or one.travel < _SHORTER * leader.travel
    if both.sum() < 8 or not (is_minor or one.sprite.is_shade > leader.sprite.is_shade):
        return False
    places, (x, y, angle) = one.poses[both, :2], leader.poses[both].T
    inputs = np.column_stack([x**0, x, y, np.cos(angle), np.sin(angle)])
    misses = places - inputs @ np.linalg.lstsq(inputs, places)[0]
    return bool(np.median(np.square(misses).sum(1)) < _IN_STEP * places.var(0).sum())
