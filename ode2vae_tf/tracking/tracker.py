"""From footage to tracks: a few frames show the objects, and all show their paths."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ode2vae_tf.data.files.video import Footage
from ode2vae_tf.tracking import camera, discovery, sifting
from ode2vae_tf.tracking.background import Background
from ode2vae_tf.tracking.following import Follower
from ode2vae_tf.tracking.tracks import Tracks, resized
from vae_zoo.core.errors import InputError

# Frames are resized until their longer side is between these.
_SIDES = (256, 640)
_NUM_SAMPLES = 40
_PANS = 0.08  # Of the longer side.
# Where so much of a frame differs from the background, there is none.
_CROWDED = 0.4


class UnusableClip(InputError):
    """Nothing moves, or all does."""


def track(
    clips: Sequence[Footage], count: int | None, advance: Callable[[int], None] = lambda _: None
) -> Tracks | None:
    """Returns None if what moves is no rigid object. `advance` is told of each frame."""
    cv2.setRNGSeed(0)
    total = sum(clip.length for clip in clips)
    picked, size = [], (0, 0)
    for clip in clips:
        rows = _spread(clip.length, max(2, _NUM_SAMPLES * clip.length // total))
        frames = []
        for frame in clip.frames(rows):
            size = frame.shape[1], frame.shape[0]
            frames.append(_resized(frame))
        if (moved := camera.travel(frames)) > _PANS:
            raise UnusableClip(
                f"the camera pans, by {moved:.0%} of the frame, so motion cannot be told from the "
                "camera's own. Film from a tripod, or cut out a part in which the camera is still. "
                "If it is a pattern that travels, add --objects=0."
            )
        picked += frames
    steady = camera.Camera(picked)
    samples = [steady.relit(steady.steadied(frame)[0]) for frame in picked]
    background = Background.of(samples)
    areas = [
        sum(len(b.pixels) for b in background.blobs(one - background.image)) for one in samples
    ]
    if not any(areas):
        raise UnusableClip(
            "nothing moves, beyond noise and changes of light. Check the clip and any --crop. "
            "For motion that is too faint to see, add --objects=0."
        )
    if np.median(areas) > _CROWDED * background.image[..., 0].size:
        return None
    objects, background = discovery.discover(samples, background, count)
    if not objects:
        return None

    whole, views = _followed(clips, steady, objects, background, advance)
    kept = sifting.standing_out(whole, in_order=True)
    if not count and len({0, *kept}) < len(objects):
        # What proved to be no object may have taken an object's pixels.
        objects = [objects[at] for at in sorted({0, *kept})]
        whole, views = _followed(clips, steady, objects, background, lambda _: None)
        kept = sifting.standing_out(whole, in_order=True)
    whole = [one for at, one in enumerate(whole) if at in kept or (count and one.moves)]
    if not whole:
        return None
    whole.sort(key=lambda one: one.poses[one.seen.argmax(), 0])
    factors = np.divide(size, background.image.shape[1::-1])
    poses = np.stack([one.poses for one in whole], 1)
    # The samples gave the mean view only roughly.
    mean = np.vstack([views.mean(0), [0, 0, 1]])
    poses[..., :2], views = (
        poses[..., :2] @ mean[:2, :2].T + mean[:2, 2],
        views @ np.linalg.inv(mean),
    )
    poses[..., :2], views[..., 2] = resized(poses[..., :2], factors), views[..., 2] * factors
    sprites = [one.sprite for one in whole]
    shapes = [(np.argwhere(one.mask)[:, ::-1] - one.origin) * factors for one in sprites]
    return Tracks(poses, tuple(one.turns for one in sprites), tuple(shapes), views, size)


def _followed(
    clips: Sequence[Footage],
    steady: camera.Camera,
    objects: Sequence[sifting.Found],
    background: Background,
    advance: Callable[[int], None],
) -> tuple[list[sifting.Found], np.ndarray]:
    """Also returns each frame's view."""
    rows, views = [], []
    for clip in clips:
        follower = Follower(objects, background)
        for frame in clip.frames(np.arange(clip.length)):
            frame, view = steady.steadied(_resized(frame))
            rows.append(follower.poses(steady.relit(frame)))
            views.append(view)
            advance(1)
    return list(map(sifting.along, objects, np.stack(rows, 1))), np.array(views)


def _spread(length: int, count: int) -> np.ndarray:
    """One row at random from each span, since even steps might keep time with a period."""
    places = (np.arange(count) + np.random.default_rng(0).random(count)) * length / count
    return np.unique(places.astype(int))


def _resized(frame: np.ndarray) -> np.ndarray:
    factor = np.clip(max(frame.shape[:2]), *_SIDES) / max(frame.shape[:2])
    size = np.maximum(np.round(factor * np.array(frame.shape[1::-1])).astype(int), 8)
    return cv2.resize(
        frame, tuple(size), None, 0, 0, cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )
