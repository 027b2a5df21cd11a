"""The fingerprint of a run's sequences."""

import hashlib

import numpy as np

from ode2vae_tf.data.splits import Splits
from ode2vae_tf.store import migrations
from vae_zoo.core.training import fingerprints
from vae_zoo.core.training.fingerprints import Fingerprint, Match


def of(splits: Splits, source: str) -> Fingerprint:
    """`source` is the file that the parts were read from, if any."""
    digest, parts = hashlib.sha256(), splits.as_read
    for part in parts:
        # The last bit of a date depends on the unit in which pandas held it.
        stamps = np.round(part.stamps, 5) if part.labels.dates else part.stamps
        for array in (part.frames, stamps, part.sizes.astype(np.int64), part.control_frames):
            digest.update(array.ravel().data)
    if splits.stream is not None:  # Its file is too large to read through.
        digest.update(splits.stream.rows.tobytes())
        return Fingerprint(digest.hexdigest())
    if not source:
        return Fingerprint(digest.hexdigest())
    return Fingerprint(
        digest.hexdigest(),
        fingerprints.of_file(source),
        counts=[int(size) for part in parts for size in (len(part), *part.frames.shape)],
        spreads=[fingerprints.spread_of(array) for array in (parts[0].frames, parts[0].stamps)],
        split=splits.split,
    )


def match(stored: Fingerprint, splits: Splits, source: str) -> Match:
    if migrations.is_digest_of(stored.values, splits):
        return Match.SAME
    return stored.match(of(splits, source))
