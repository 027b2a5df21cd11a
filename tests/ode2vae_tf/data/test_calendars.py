"""pandas makes each calendar, and its next dates are the oracle."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ode2vae_tf import Sequences
from ode2vae_tf.data import calendars
from ode2vae_tf.data.sequences import Labels
from ode2vae_tf.data.times import as_text


def dated(dates, zone=""):
    stamps = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
    data = Sequences(np.zeros((1, len(dates), 1)), stamps)
    return data.labelled(Labels(dates=True, time_zone=zone))


@pytest.mark.parametrize(
    ("start", "step", "known", "zone"),
    [
        ("2021-01-01", "MS", 20, "Europe/Berlin"),
        ("2021-01-31 09:30", "ME", 14, "America/New_York"),
        ("2021-01-15", pd.DateOffset(months=3), 7, "Australia/Lord_Howe"),
        ("2021-01-01", "MS", 5, "-03:30"),
        ("2021-01-01", "BME", 14, ""),
        ("2024-03-15 08:00", "D", 10, "Europe/Helsinki"),
        ("2024-10-01", "W", 3, "Europe/Helsinki"),
        ("2024-03-30 20:00", "h", 5, "Europe/Helsinki"),
        ("2024-01-03", "B", 8, ""),
        ("1969-12-01", "B", 30, ""),
        ("2024-02-01", "B", 30, "Asia/Jerusalem"),
        ("2024-01-01", pd.offsets.CustomBusinessDay(weekmask="Mon Wed Fri"), 10, ""),
        ("2024-01-01", "2D", 5, ""),
        ("2024-01-01", "28D", 3, ""),
        ("1500-01-01", "YS", 10, ""),
        ("1500-01-31", "ME", 10, "+02:00"),
        ("1500-01-01", "D", 10, ""),
        ("2023-11-14 22:13:20.123456", "10007us", 9, ""),
    ],
)
def test_dates_continue_by_their_own_calendar(start, step, known, zone):
    dates = pd.date_range(start, periods=known + 40, freq=step, tz=zone or None, unit="us")
    ahead = calendars.steps_ahead(dated(dates[:known], zone), 40)
    written = [pd.Timestamp(text) for text in as_text(ahead[0], True, zone)]
    assert [date.isoformat() for date in written] == [date.isoformat() for date in dates[known:]]


def test_months_keep_their_day_where_only_the_last_offset_is_known():
    dates = pd.date_range("2021-01-01", periods=19, freq="MS", tz="Europe/Berlin")
    ahead = calendars.steps_ahead(dated(dates, "+02:00"), 2)
    assert as_text(ahead[0], True, "+02:00").tolist() == [
        "2022-08-01T00:00:00+02:00",
        "2022-09-01T00:00:00+02:00",
    ]


def test_weekdays_survive_holidays_hours_and_a_short_file():
    days = pd.bdate_range("2024-01-01", "2024-01-26")
    learned = calendars.weekdays(dated(days.delete([0, 7])))
    ahead = calendars.steps_ahead(dated(days[-3:]), 2, learned)
    assert as_text(ahead[0], True).tolist() == ["2024-01-29", "2024-01-30"]
    hours = pd.date_range("2024-01-01", "2024-01-19 23:00", freq="h")
    ahead = calendars.steps_ahead(dated(hours[hours.weekday < 5]), 1)
    assert as_text(ahead[0], True).tolist() == ["2024-01-22"]


@pytest.mark.parametrize(
    ("first", "gap"),
    [("1700000000123456", "11"), ("1700000000.123457", "0.010002"), ("20.501", "0.082")],
)
def test_numbers_continue_to_their_last_digit(first, gap):
    stamps = [Decimal(first) + index * Decimal(gap) for index in range(1010)]
    data = Sequences(np.zeros((1, 10, 1)), list(map(float, stamps[:10])))
    assert not data.is_irregular
    assert list(map(Decimal, as_text(calendars.steps_ahead(data, 1000)[0], False))) == stamps[10:]
