"""Dates and times that a file stores as numbers, converted to ISO 8601 text."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gda.utils.array_types import Floats

_SECONDS_PER_DAY = 86_400
_MIN_DATE, _END_DATE = np.datetime64("0001-01-01", "s"), np.datetime64("10000-01-01", "s")


class DateFormat(NamedTuple):
    """A value is a count of `step` × the NumPy time `unit` since `epoch`. If `epoch` is None, it is a time of day."""

    epoch: str | None
    unit: str
    step: float = 1


TIME_OF_DAY = DateFormat(None, "s")
UNCONVERTIBLE = DateFormat(None, "")  # a weekday, a month without a year, or a day of a custom calendar

_FORMATS = {
    "SPSS": {
        r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": DateFormat("1582-10-14", "s"),
        r"[DM]?TIME[\d.]*": TIME_OF_DAY,
        r"(WKDAY|MONTH)[\d.]*": UNCONVERTIBLE,
    },
    "Stata": {
        r"%-?tc.*": DateFormat("1960-01-01", "s", 0.001),
        r"%-?t?d.*": DateFormat("1960-01-01", "s", _SECONDS_PER_DAY),
        r"%-?tm.*": DateFormat("1960-01", "M"),
        r"%-?tq.*": DateFormat("1960-01", "M", 3),
        r"%-?th.*": DateFormat("1960-01", "M", 6),
        r"%-?ty.*": DateFormat("0000-01", "M", 12),
        r"%-?t[wbg].*": UNCONVERTIBLE,  # a year has exactly 52 of Stata's weeks
    },
    "SAS": {
        r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT|([BE]|IS)8601(D[NTXZ]|LX))"
        r"[\d.]*": DateFormat("1960-01-01", "s"),
        r"(TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|([BE]|IS)8601(T[MXZ]|LZ))[\d.]*": TIME_OF_DAY,
        r"(DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JUL(DAY|IAN)|MON(NAME|TH|YY)|YYMON|YEAR|"
        r"QTRR?|(YY)?WEEK[UVW]|WEEKDAY|(WEEK|WORD)DAT[EX]|NLDATE[A-Z]*|EURDF[A-Z]+|MINGUO|NENGO|([BE]|IS)8601DA)"
        r"[\d.]*": DateFormat("1960-01-01", "s", _SECONDS_PER_DAY),
    },
    "R": {
        r"I?Date|dates": DateFormat("1970-01-01", "s", _SECONDS_PER_DAY),
        r"POSIXct": DateFormat("1970-01-01", "s"),
        r"yearmon|yearqtr": DateFormat("0000-01", "M", 12),
        r"hms|ITime": TIME_OF_DAY,
    },
}


def find_date_format(program: str, format_name: str | None) -> DateFormat | None:
    """Look up a display format of SPSS, Stata or SAS, or an R class. Returns None if it is not a date or time."""
    formats = _FORMATS[program].items()
    return next((value for pattern, value in formats if re.fullmatch(pattern, format_name or "", re.I)), None)


def format_dates(values: Floats, date_format: DateFormat) -> pd.Series | None:
    """Return ISO 8601 text, blank for NaN; or None if some value is outside the years 1 to 9999, or outside a day."""
    is_present = ~np.isnan(values)
    if date_format == UNCONVERTIBLE or not (np.abs(values[is_present]) < 1e12 / date_format.step).all():
        return None
    epoch = np.array(date_format.epoch or "1970-01-01", dtype=f"datetime64[{date_format.unit}]")
    offsets = np.rint(values[is_present] * date_format.step).astype(f"timedelta64[{date_format.unit}]")
    times = (epoch + offsets).astype("datetime64[s]")
    days = times.astype("datetime64[D]")
    if not ((times >= _MIN_DATE) & (times < _END_DATE) if date_format.epoch else days == epoch).all():
        return None
    text = pd.Series(np.datetime_as_string(days if date_format.epoch and (days == times).all() else times), dtype=str)
    text = text.str.replace("T", " ") if date_format.epoch else text.str[len("1970-01-01T") :]
    return text.set_axis(np.flatnonzero(is_present)).reindex(range(len(values)), fill_value="")
