"""`datetime64` and `timedelta64`, against NumPy."""

import datetime

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree
from tests.data.support import launch, same_effect, same_results
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

DATES = np.array(
    ["NaT", "2020-02-29T12:30", "1969-12-31T23:59:59", "1900-03-01", "2100-02-28", "1970"], "M8[s]"
)
SPANS = np.array(["NaT", -7, 0, 7, 1500, -86_400_001], "m8[ms]")
TODAY = datetime.date(2024, 2, 29)
EPOCH, HOUR = np.datetime64("2000-01-01"), np.timedelta64(1, "h")


def pairs(a, b):
    return np.repeat(a, len(b)), np.tile(b, len(a))


def test_arithmetic_and_comparisons(device):
    def f(t, d):
        e, u = d.astype("m8[s]") + np.timedelta64(2, "s"), EPOCH + d
        return (
            *(t + d, d + t, t - d, t - u, t + 1, d + e, d - 3, -d, +d, abs(d), np.sign(d)),
            *(d * 3, 2.5 * d, d * np.nan, d / 2, d // 2, d / 0, d / -0.3, d / e, d / HOUR),
            *(d // e, e // d, d % e, e % d, *divmod(e, d), bool(d), np.isnat(t), np.isfinite(d)),
            *(t < u, t <= t, t > u, t >= EPOCH, t == t, t != t, d < e, d == 7, d > 0, t == None),  # noqa: E711
            *(np.minimum(t, u), np.maximum(t, u), np.fmin(t, u), np.fmax(d, e)),
            *(np.clip(d, -HOUR, HOUR), min(d, d * 2), np.where(d > 0, t, EPOCH) + 0),
        )

    same_results(device, f, *pairs(DATES, SPANS))


def test_casts_follow_the_calendar(device):
    def f(t, n):
        months = t.astype("M8[M]")
        return (
            *(t.astype("M8[Y]"), months, t.astype("M8[W]"), t.astype("M8[D]"), t.astype("M8[15m]")),
            *(t.astype("M8[3M]"), months.astype("M8[h]"), months.astype("M8[Y]"), months + n),
            *(t.astype("M8[Y]").astype("M8[W]"), t - months, np.datetime64(t, "ms")),
            *(
                np.timedelta64(n, "D"),
                np.timedelta64(n, "M").astype("m8[D]"),
                np.datetime64("NaT", "s"),
            ),
            *(t.astype(np.int64), t.view("i8"), np.int64(n).astype("M8[s]"), t.astype(float)),
        )

    seconds = np.random.default_rng(0).integers(-(10**11), 10**11, 60).astype("M8[s]")
    dates = np.concatenate([DATES, seconds, np.arange("2000-02-27", "2000-03-03", dtype="M8[D]")])
    same_results(device, f, dates, np.arange(len(dates)) - 30)


def test_stores_and_totals(device):
    def f(i, t, d, days, totals, step):
        days[i, 0], days[i, 1], days[i, 2], days[i, 3] = t[i], "NaT", 5, "2024-02-29"
        total = np.timedelta64(0, "s")
        for k in range(1, 4):
            total += d[k + i % 2] + step
        totals[i] = total + sum(d[1:])
        totals[i] += HOUR

    days, totals = np.zeros((3, 4), "M8[D]"), np.zeros(3, "m8[us]")
    same_effect(device, f, DATES, SPANS, days, totals, np.timedelta64(3, "m"))


@pytest.mark.devices(*devices.HOSTS)
def test_arrays(device):
    def f(t, d):
        return (
            *(t + d, t[1:] - t[0], d / HOUR, t > EPOCH, np.isnat(d), t.astype("M8[M]")),
            *(np.where(np.isnat(t), EPOCH, t), t.view(np.int64), t[t > EPOCH], t.max(), d.min()),
            *(d.sum(), np.array([t[0], EPOCH]), np.full(2, d[0]), np.zeros_like(t), t.argmax()),
            *(np.diff(t), np.sort(t), np.argsort(d, kind="stable"), np.searchsorted(np.sort(t), t)),
            *(
                np.arange(EPOCH, EPOCH + 1, 7 * HOUR),
                np.arange("2020-01", "2020-04", dtype="M8[M]"),
            ),
            *(np.cumsum(d), d.mean(), np.nanmax(t), np.ptp(t), np.unique(t), np.median(d[1:-1])),
        )

    agree(device, f, np.array([DATES, DATES[[1, 2, 3, 4, 5, 1]]]), np.array([SPANS, SPANS[::-1]]))


@pytest.mark.devices("cpu")
def test_arguments_and_captured_times_are_read_at_each_launch(device):
    @lw.kernel
    def since(start, out):
        out[0] = (start - origin) / HOUR

    out = np.zeros(1)
    for origin in (
        EPOCH,
        EPOCH + 1,
        EPOCH + 2,
        np.datetime64("2000-01"),
        np.datetime64("NaT", "D"),
    ):
        for start in (DATES[1], DATES[2], DATES[1].astype("M8[D]")):
            since[1](start, out)
            np.testing.assert_equal(out[0], (start - origin) / HOUR)


@pytest.mark.devices(*devices.HOSTS)
def test_from_pandas(device):
    pd = pytest.importorskip("pandas")

    def f(i, t, start, limit, out):
        out[i] = t[i] - start > limit

    series = pd.Series(pd.to_datetime(["2024-01-01", None, "2024-03-01"]))
    start, limit, out = pd.Timestamp("2024-01-01"), pd.Timedelta(days=3), np.ones(3, bool)
    launch(device, f, series.to_numpy(), start, limit, out)
    assert out.tolist() == (series - start > limit).tolist()
    with pytest.raises(TypeError, match="to_numpy"):
        launch(device, f, series.to_numpy(), start.tz_localize("UTC"), limit, out)


@pytest.mark.devices("cpu")
def test_print(device, capsys):
    launch(device, lambda i, t, d: print(t[1], f"{d[1]!r}", t[0]), DATES, SPANS, threads=1)
    assert capsys.readouterr().out == f"{DATES[1]} {SPANS[1]!r} NaT\n"


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t, d: t + t, "does not take datetime64"),
        (lambda t, d: d + 0.5, "does not take timedelta64"),
        (lambda t, d: d + np.timedelta64(1, "M"), "does not take timedelta64"),
        (lambda t, d: np.sqrt(d), "Divide a duration"),
        (lambda t, d: t > "2020", "np.datetime64"),
        (lambda t, d: np.datetime64("now"), "no clock"),
        (lambda t, d: np.full(1, "today", "M8[D]"), "no clock"),
        (lambda t, d: t > TODAY, "convert it with np.datetime64"),
        (lambda t, d: np.isnat(1.0), "isnat"),
    ],
)
def test_what_numpy_refuses(function, message, device):
    with pytest.raises(lw.CompileError, match=message):
        launch(device, lambda i, t, d: function(t[i], d[i]), DATES, SPANS)
