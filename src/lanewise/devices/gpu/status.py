"""Reads what kernels left in a stream's status memory."""

import sys
from typing import Any

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.abi.launches import Report, Status
from lanewise.devices.reports import Reporter
from lanewise.errors import DeviceError

Words = np.ndarray[Any, Any]


def counts(head: Words) -> tuple[int, int]:
    """Whether a check failed, and how many words the prints asked for."""
    return head.item(Status.FAILED) & 0xFFFFFFFF, head.item(Status.PRINTED) & 0xFFFFFFFF


def _reporter_of(word: int, reporters: dict[int, Reporter]) -> Reporter | None:
    """The reporter that a site word names, if it is valid: unchecked code may write anywhere."""
    reporter = reporters.get(word >> 32)
    return reporter if reporter and word & 0xFFFFFFFF < len(reporter.sites) else None


def failure(head: Words, reporters: dict[int, Reporter]) -> BaseException:
    reporter = _reporter_of(head.item(Status.RECORD + Report.SITE), reporters)
    if reporter is None:
        return DeviceError("a kernel wrote out of bounds; launch it with checks=True to see where")
    return reporter.error(address_of(head) + 8 * Status.RECORD)


def write_log(log: Words, reporters: dict[int, Reporter], *, overflowed: bool) -> None:
    lines, position = [], 0
    while position < len(log) and (reporter := _reporter_of(log.item(position), reporters)):
        record = address_of(log) + 8 * position
        position += Report.VALUES + len(reporter.site(record).classes)
        if position <= len(log):
            lines.append(reporter.text(record))
    if sys.stdout is not None:
        sys.stdout.write("".join(lines))
    if overflowed and sys.stderr is not None:
        sys.stderr.write(
            f"lanewise: only the first {len(lines):,} prints fitted in the stream's log, and the "
            "rest are lost. Print from fewer threads, or synchronise more often.\n"
        )
