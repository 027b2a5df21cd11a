"""The original's length curriculum."""


def horizon(epoch: int, length: int, context_length: int) -> int:
    """Returns how many of `length` frames it trains on in `epoch`."""
    return max(min(length, length // 5 + epoch // 2), context_length + 1)
