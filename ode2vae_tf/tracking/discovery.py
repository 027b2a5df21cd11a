"""Finds the rigid things that move in a few frames of a clip.

Each blob that differs from the background, and each half of one, proposes a sprite. The one that
explains most of all the frames is refined and takes its pixels. Then the rest propose again.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.tracking.background import Background, Blob
from ode2vae_tf.tracking.sifting import Found, standing_out
from ode2vae_tf.tracking.sprites import Picture, Sprite

MOST_OBJECTS = 6
_NUM_PROPOSERS, _NUM_JUDGES, _BLOBS_SEARCHED = 4, 12, 4
_SPARE_ROUNDS = 3
_WEAK = 0.02  # Of the best object's score.
# A sprite that explains less than this share of what it covers has no fixed look.
_SHAPELESS = 0.6
_TURNING_GAIN = 1.04


def discover(
    samples: Sequence[np.ndarray], background: Background, count: int | None
) -> tuple[list[Found], Background]:
    """Returns `count` objects if there are so many, or by default those that stand out."""
    found: list[Found] = []
    limbs: list[Found] = []
    counts = [0]
    shape, guess = background.image.shape, background.guessed(samples)
    taken = np.zeros((len(samples), *shape[:2]), bool)
    for _ in range((count or MOST_OBJECTS) + _SPARE_ROUNDS):
        pictures = _pictures(samples, background, taken)
        blobs = [background.blobs(one.difference) for one in pictures]
        least = 0 if count or not found else _WEAK * max(one.total for one in found)
        best = _best(samples, pictures, blobs, background.least, least)
        if best is None:
            break
        touched = [_touched(best, at, own, shape) for at, own in enumerate(blobs)]
        edges = [any(_at_edge(blob, shape) for blob in own) for own in touched]
        is_limb = 2 * sum(edges) > best.seen.sum()
        if best.moves and not is_limb:
            best = _with_rests(best, _pictures(samples, guess, taken), guess)
            background = background.without(samples, _covered([*found, best], shape, 4))
            best = _improved(best, _pictures(samples, background, taken), background)
        taken |= _covered([best], shape, 3)
        for mask, own, joined in zip(taken, blobs, touched, strict=True):
            if is_limb:  # The rest of it is no object either.
                joined = [blob for blob in own if _at_edge(blob, shape)]
            for blob in joined if is_limb or best.rigidity < _SHAPELESS else ():
                mask[blob.rows_and_columns] = True
        if best.moves:
            (limbs if is_limb else found).append(best)
        counts.append(len(standing_out(found)))
        is_spent = (
            not count and len(counts) > _SPARE_ROUNDS and 0 < counts[-1] <= counts[-_SPARE_ROUNDS]
        )
        if is_spent or counts[-1] >= (count or MOST_OBJECTS):
            break
    chosen = [found[at] for at in standing_out(found)]
    if count:
        chosen += [one for one in found + limbs if not any(one is other for other in chosen)]
    chosen = chosen[:count]
    # The background is now as clean as it will be, and each object knows of the others.
    if len(chosen) < 2:
        return chosen, background
    background = background.without(samples, _covered(chosen, shape, 4))
    for at, one in enumerate(chosen):
        others = _covered(chosen[:at] + chosen[at + 1 :], shape, 0) & ~_covered([one], shape, 0)
        chosen[at] = _refined(one, _pictures(samples, background, others), background.least) or one
    return chosen, background


def _pictures(
    samples: Sequence[np.ndarray], background: Background, taken: np.ndarray
) -> list[Picture]:
    pictures = [Picture(one - background.image, background.image) for one in samples]
    for picture, mask in zip(pictures, taken, strict=True):
        picture.difference[mask] = 0
    return pictures


def _best(
    samples: Sequence[np.ndarray],
    pictures: Sequence[Picture],
    blobs: Sequence[Sequence[Blob]],
    faintest: float,
    least: float,
) -> Found | None:
    """Returns the sprite that explains most, unless none can score `least`."""
    ranked = sorted((own[0].energy, at) for at, own in enumerate(blobs) if own)
    if len(ranked) < 4 or 3 * sum(energy for energy, _ in ranked) < least:
        return None
    proposers = [ranked[int(at)][1] for at in np.linspace(0.2, 0.9, _NUM_PROPOSERS) * len(ranked)]
    sprites = [
        Sprite.cut(samples[at], part)
        for at in dict.fromkeys(proposers)
        for part in _parts(samples[at], blobs[at][0])
    ]
    judges = np.s_[:: 1 + (len(samples) - 1) // _NUM_JUDGES]
    sprite = max(sprites, key=lambda one: _located(one, pictures[judges], blobs[judges]).total)
    best = _fitted(sprite, pictures, blobs, faintest, may_turn=True)
    return best if best and best.total > least else None


def _fitted(
    sprite: Sprite,
    pictures: Sequence[Picture],
    blobs: Sequence[Sequence[Blob]],
    faintest: float,
    may_turn: bool,
) -> Found | None:
    """It turns only if that explains clearly more."""
    options = []
    for turns in (False, True) if may_turn else (False,):
        best: Found | None = _located(Sprite(sprite.layers, sprite.origin, turns), pictures, blobs)
        best = best and _refined(best, pictures, faintest)
        best = best and _refined(_located(best.sprite, pictures, blobs), pictures, faintest)
        options += [best] if best else []
    if options and max(one.rigidity for one in options) < _SHAPELESS:
        return options[0]
    return max(options, key=lambda one: one.total / _TURNING_GAIN**one.sprite.turns, default=None)


def _parts(frame: np.ndarray, blob: Blob) -> Iterator[np.ndarray]:
    """Yields the blob, and its halves by colour and by place: things may touch or be joined."""
    yield blob.pixels
    for values in (frame[blob.rows_and_columns], blob.pixels.astype(np.float32)):
        values = values - values.mean(0)
        side = values @ np.linalg.eigh(values.T @ values)[1][:, -1] > 0
        for _ in range(5 if 0 < side.mean() < 1 else 0):
            one, other = values[side].mean(0), values[~side].mean(0)
            side = (values - (one + other) / 2) @ (one - other) > 0
        for half in (blob.pixels[side], blob.pixels[~side]):
            if len(half) > max(12, 0.15 * len(side)):
                yield half


def _located(sprite: Sprite, pictures: Sequence[Picture], blobs: Sequence[Sequence[Blob]]) -> Found:
    poses, scores = np.zeros((len(pictures), 3)), np.zeros(len(pictures))
    for at, (picture, own) in enumerate(zip(pictures, blobs, strict=True)):
        if own:
            rough = np.array(sprite.sought(picture, own[:_BLOBS_SEARCHED]))
            poses[at] = sprite.climbed(picture, rough[sprite.scores(picture, rough).argmax()])
            scores[at] = sprite.scores(picture, poses[[at]])[0]
    return Found(sprite, poses, scores)


def _refined(old: Found, pictures: Sequence[Picture], faintest: float) -> Found | None:
    rows = np.flatnonzero(old.seen).tolist()
    if len(rows) < 3:
        return None
    fitted = old.sprite.refitted([pictures[at] for at in rows], old.poses[rows], faintest)
    if fitted is None:
        return None
    sprite, poses, scores, shares = fitted[0], old.poses.copy(), np.zeros(len(pictures)), []
    for at, pose in zip(rows, fitted[1], strict=True):
        poses[at] = sprite.aligned(pictures[at], pose)
        scores[at] = sprite.scores(pictures[at], poses[[at]])[0]
        shares.append(sprite.rigidity(pictures[at], poses[at]))
    return Found(sprite, poses, scores, float(np.median(shares)))


def _improved(old: Found, pictures: Sequence[Picture], background: Background) -> Found:
    """Refines it against a better background, on which it may prove not to turn after all."""
    blobs = [background.blobs(one.difference) for one in pictures]
    sprite = (_refined(old, pictures, background.least) or old).sprite
    return _fitted(sprite, pictures, blobs, background.least, old.sprite.turns) or old


def _with_rests(old: Found, pictures: Sequence[Picture], guess: Background) -> Found:
    """Adds the samples in which it lies on its own ghost. `pictures` are against `guess`."""
    poses, scores = old.poses.copy(), old.scores.copy()
    for at in np.flatnonzero(old.scores < 0.7 * np.quantile(old.scores, 0.85)).tolist():
        new = _located(old.sprite, [pictures[at]], [guess.blobs(pictures[at].difference)])
        if old.sprite.rigidity(pictures[at], new.poses[0]) > _SHAPELESS:
            poses[at], scores[at] = new.poses[0], max(new.scores[0], scores[at])
    return old._replace(poses=poses, scores=scores)


def _covered(found: Sequence[Found], shape: Sequence[int], margin: int) -> np.ndarray:
    covered = np.zeros((len(found[0].poses), *shape[:2]), bool)
    for one in found:
        for at in np.flatnonzero(one.seen):
            covered[at][one.sprite.cover(one.poses[at], shape, margin)] = True
    return covered


def _at_edge(blob: Blob, shape: Sequence[int]) -> bool:
    """Whether much of it meets the frame's edge, as an arm does and a string does not."""
    inside = ((blob.pixels > 1) & (blob.pixels < np.subtract(shape[1::-1], 2))).all(1)
    return bool((~inside).sum() / 2 > 0.2 * inside.size**0.5)


def _touched(one: Found, at: int, blobs: Sequence[Blob], shape: Sequence[int]) -> list[Blob]:
    mask = np.zeros(shape[:2], bool)
    mask[one.sprite.cover(one.poses[at], shape, 3)] = one.seen[at]
    return [blob for blob in blobs if mask[blob.rows_and_columns].any()]
