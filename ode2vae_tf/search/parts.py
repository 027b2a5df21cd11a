"""The part of a long series that a search looks at."""

import numpy as np

from ode2vae_tf.fitting.series import Series

# However many stretches there are, each one that is kept gets this share of the room.
_LEAST_SHARE = 1 / 4


def latest(series: Series, count: int) -> Series:
    """Keeps about `count` training frames, and half as many that are held out.

    They are the latest of each stretch, in an even spread of the stretches.
    """
    return series.windows(latest_frames(series, count))


def latest_frames(series: Series, count: int) -> list[np.ndarray]:
    stretches, kept = series.pieces(np.arange(len(series))), []
    for judges, room in ((False, count), (True, count // 2)):
        group = [one for one in stretches if series.held_out[one].all() == judges]
        if not group:
            continue
        limit = max(room // len(group), int(room * _LEAST_SHARE))
        wanted = int(np.ceil(room / np.mean([min(len(one), limit) for one in group])))
        places = np.linspace(len(group) - 1, 0, min(len(group), wanted)).round().astype(int)
        for one in (group[at] for at in np.unique(places)):
            end = len(one) if judges else int((~series.held_out[one]).sum())
            kept.append(one[max(0, end - limit) : end + limit // 2])
    return kept
