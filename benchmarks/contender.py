"""One side of a race: a process that times a round of steps whenever it reads a line."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

_ROUND_SECONDS = 1.5
_FEWEST_STEPS = 2


def workload() -> dict[str, Any]:
    """Returns the options of `Config`, with "package" and the batch's "shape"."""
    return dict(json.loads(sys.argv[1]))


def serve(step: Callable[[], object], **facts: int) -> None:
    """Prints `facts` once the step is warm, then the seconds for a step in each round."""
    for _ in range(_FEWEST_STEPS):
        step()
    print(json.dumps(facts), flush=True)
    for _ in sys.stdin:
        start, count = time.perf_counter(), 0
        while count < _FEWEST_STEPS or time.perf_counter() < start + _ROUND_SECONDS:
            step()
            count += 1
        print((time.perf_counter() - start) / count, flush=True)
