"""What a column's name says of its part in a table."""

import re

from vae_zoo.core.io.tables.table import fold

CLOCKS = {"time", "times", "timestamp", "datetime", "date time", "date_time", "date", "t"}
CLOCKS |= {"time stamp", "stamp", "elapsed", "seconds", "zeit", "datum", "tiempo"}
STEPS = {"year", "month", "week", "day", "hour", "frame", "step"}
SEQUENCES = {"sequence", "seq", "series", "trial", "episode", "trajectory"}
CALENDAR = {"year", "month", "week", "day", "jahr", "monat", "année", "año"}
MORE_SEQUENCES = {"track", "traj", "unique", "particle", "run", "subject", "participant"}
# Each row of a long table has one of these.
SOURCES = {"sensor", "channel", "variable", "quantity", "metric", "signal", "device", "station"}
# Values that take turns with these belong to one recording.
SEASONS = {"day", "weekday", "weekend", "dow", "month", "quarter", "season", "shift", "holiday"}
_CLOCK_WORDS = CLOCKS - {"t", "seconds"} | {"temps"}
_SECONDS = r"[mµμun]?s|[mun]?secs?|(milli|micro|nano)?seconds?|millis|micros"
_UNIT = re.compile(r"\s*[(\[].*?[)\]]")


def stem(name: str) -> str:
    """Drops a unit or a suffix, as in "Time (s)", "t/ms" and "trial_id"."""
    short = re.sub(r"\s*[(\[/].*|[ _](id|s|ms|sec|utc)$", "", fold(name))
    return name[0] if short == "t" else short  # T is more often a temperature.


def core(name: str) -> str:
    """Like `stem`, and drops a prefix too, as in "Camera: Time (s)" and "header.seq"."""
    last = re.split(r":\s*(?=\D)|\.(?=[^\W\d])", _UNIT.sub("", name))[-1]
    if stem(last) in ("t", "T"):
        return stem(last)
    parts = words(last.partition("/")[0])
    if len(parts) > 1 and re.fullmatch(f"{_SECONDS}|id|no|nr|num|number|idx|index|utc", parts[-1]):
        parts.pop()
    return " ".join(parts)


def words(name: str) -> list[str]:
    """Splits "frameID (px)" into "frame" and "id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _UNIT.sub("", name))
    return re.findall(r"[^\W\d_]+|\d+", fold(spaced))


def is_clock(name: str) -> bool:
    return core(name) in CLOCKS


def hints_at_clock(name: str) -> bool:
    """Whether a name has a word for time in it, or a unit of seconds. So has "lap time"."""
    parts = words(name)
    unit = re.search(rf"(^|[(\[_ ])({_SECONDS})[)\]]?$|\bin ({_SECONDS})$", fold(name))
    is_rate = "per" in parts or re.search(r"_[kcm]?[mg]_s$|_(rad|deg)_s$", fold(name))
    has_word = bool(_CLOCK_WORDS.intersection(parts))
    # As in "t2" and "POSITION_T". "T2" and "t_air" are temperatures.
    has_letter = bool(re.match(r"ts?[\d. ]*$|.+[_ ](T|ts?)$", _UNIT.sub("", name)))
    return has_letter or has_word or (bool(unit) and not is_rate)


def is_identifier(name: str) -> bool:
    return words(name)[-1:] == ["id"] or core(name) in SEQUENCES | MORE_SEQUENCES


def is_row_index(name: str) -> bool:
    return bool(re.fullmatch(r"unnamed: 0(\.\d+)*|level_0|#", fold(name)))
