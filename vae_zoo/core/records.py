"""Lets batches and latents gain fields, such as controls or labels.

They are named tuples, which TensorFlow and Keras look into. Code passes one whole, reads it by
name, and changes it with `_replace` or `tf.nest.map_structure`, so a wider one goes wherever the
plain one does. The plain one stays as released, and unpacks to the same items.
"""

import collections
import functools
from typing import Any, TypeVar

Record = TypeVar("Record", bound=Any)


def extended(record: Record, **fields: Any) -> Record:
    """Returns an instance of a subclass of `record`'s class, with `fields` after its own."""
    return _wider(type(record), tuple(fields))(*record, **fields)  # type: ignore[arg-type]


@functools.cache
def _wider(kind: Any, names: tuple[str, ...]) -> Any:
    fields = collections.namedtuple(kind.__name__, (*kind._fields, *names))  # type: ignore[misc]
    return type(kind.__name__, (fields, kind), {"__slots__": ()})
