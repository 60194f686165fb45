"""Arithmetic on the counts of dates and durations. Each is an `i64`, in the result's unit."""

import math
from typing import Any

import numpy as np

from lanewise.language.bits import cast
from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__

NAT = np.int64(-(2**63))

# The calendar repeats every 400 years. Here a year begins in March, so that a leap day ends it.
ERA_DAYS, ERA_MONTHS = 146_097, 4800
_EPOCH_DAY, _EPOCH_MONTH = 719_468, 1970 * 12 - 2  # since March of the year 0


def scale(t: Any, numerator: Any, denominator: Any) -> Any:
    return t if t == NAT else t * numerator // denominator


def _days_before(year: Any) -> Any:
    return year * 365 + year // 4 - year // 100 + year // 400


def days_of_months(months: Any) -> Any:
    year, month = divmod(months + _EPOCH_MONTH, 12)
    return months if months == NAT else _days_before(year) + (153 * month + 2) // 5 - _EPOCH_DAY


def months_of_days(days: Any) -> Any:
    era, day = divmod(days + _EPOCH_DAY, ERA_DAYS)
    year = day // 365  # which the leap days make too large by one at most
    year -= _days_before(year) > day
    month = (5 * (day - _days_before(year)) + 2) // 153
    return days if days == NAT else era * ERA_MONTHS + year * 12 + month - _EPOCH_MONTH


def of_float(x: Any) -> Any:
    return cast(x, np.int64) if abs(x) < 2.0**63 else NAT


def _are_times(a: Any, b: Any) -> Any:
    return (a != NAT) & (b != NAT)


def add(a: Any, b: Any) -> Any:
    return a + b if _are_times(a, b) else NAT


def subtract(a: Any, b: Any) -> Any:
    return a - b if _are_times(a, b) else NAT


def multiply(t: Any, factor: Any) -> Any:
    if t == NAT:
        return t
    return of_float(t * factor) if isinstance(factor, np.floating) else t * factor


def divide(t: Any, divisor: Any) -> Any:
    """Divide by a number. NumPy rounds towards zero, even for `//`."""
    if t == NAT or divisor == 0:
        return NAT
    if isinstance(divisor, np.floating):
        return of_float(t / divisor)
    return t // divisor + ((t % divisor != 0) & ((t < 0) != (divisor < 0)))


def ratio(a: Any, b: Any) -> Any:
    return np.float64(a) / np.float64(b) if _are_times(a, b) else math.nan


def floor_divide(a: Any, b: Any) -> Any:
    return a // b if _are_times(a, b) and b != 0 else 0


def remainder(a: Any, b: Any) -> Any:
    return a % b if _are_times(a, b) and b != 0 else NAT


def divmod_(a: Any, b: Any) -> Any:
    return floor_divide(a, b), remainder(a, b)


def negative(t: Any) -> Any:
    return -t  # NaT wraps round to itself


def positive(t: Any) -> Any:
    return t


def absolute(t: Any) -> Any:
    return abs(t)


def sign(t: Any) -> Any:
    return np.sign(t)


def equal(a: Any, b: Any) -> Any:
    return (a == b) & (a != NAT)


def not_equal(a: Any, b: Any) -> Any:
    return not equal(a, b)


def less(a: Any, b: Any) -> Any:
    return (a < b) & (a != NAT)


def less_equal(a: Any, b: Any) -> Any:
    return (a <= b) & (a != NAT)


def greater(a: Any, b: Any) -> Any:
    return less(b, a)


def greater_equal(a: Any, b: Any) -> Any:
    return less_equal(b, a)


def minimum(a: Any, b: Any) -> Any:
    return min(a, b)


def maximum(a: Any, b: Any) -> Any:
    return max(a, b) if _are_times(a, b) else NAT


def fmin(a: Any, b: Any) -> Any:
    return min(a, b) if _are_times(a, b) else max(a, b)


def fmax(a: Any, b: Any) -> Any:
    return max(a, b)


def isnat(t: Any) -> Any:
    return t == NAT


isnan = isnat


def isfinite(t: Any) -> Any:
    return t != NAT


def isinf(t: Any) -> Any:
    return False
