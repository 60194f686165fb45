"""Run one random kernel on a device and in plain Python, and compare."""

import re
import traceback
import warnings
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

import lanewise as lw
from lanewise.backends.cpu import streaming
from tests.fuzz import inputs, referee, schedules
from tests.fuzz.modules import loaded
from tests.harness import devices, oracle

# Threads that conflict must run in order, with a warning, or be refused.
IN_ORDER, REFUSED = "same values in order", "refused"
# The kernel was compared, and either wrote the right values or raised the right exception.
AGREED = ("same values", "same exception", IN_ORDER, REFUSED)
# The kernel was not compared. Shrinking makes invalid ones, but the generator must not.
UNDECIDED, INVALID = "undecided", "invalid"


class Verdict(NamedTuple):
    kind: str
    detail: str = ""

    @property
    def failed(self):
        return self.kind not in (*AGREED, UNDECIDED)

    @property
    def symptom(self):
        """What shrinking must keep: the kind, and an exception's first line without its numbers."""
        found = re.search(r"(?m)^[\w.]+: (.*)", self.detail) if "unexpected" in self.kind else None
        return self.kind, re.sub(r"\d+", "", found[1]) if found else ""


def trial(program, device_name, folder):
    source, device = program.source(), devices.resolve(device_name)
    arguments, expected = inputs.build(program.parameters())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # random kernels fall into every trap that has a warning
        try:
            raised = _judge(program, source, arguments.values(), device.warp_size, folder)
        except referee.Undecided as reason:
            return Verdict(UNDECIDED, str(reason))
        except Exception:
            return Verdict(INVALID, traceback.format_exc(limit=-2))
        for schedule in schedules.to_try(program, device):
            with schedule.applied():
                verdict = _run(program, device, folder, schedule.lanes, expected, raised)
            if verdict.failed:
                return verdict._replace(detail=f"{verdict.detail}\nunder {schedule}")
    return verdict


def _run(program, device, folder, lanes, expected, raised):
    arguments, actual = inputs.build(program.parameters())
    options = {"device": device, "lanes": lanes} | program.options
    try:
        with _as_if_large() if program.as_if_large else nullcontext():
            _launch(program.source(), folder, program.shape, arguments, **options)
    except Exception as error:
        name = type(error).__name__
        if name not in raised:
            wanted = " or ".join(sorted(raised)) or "no exception"
            report = "".join(traceback.format_exception(error.__cause__ or error, limit=-3))
            return Verdict(f"unexpected {name}", f"expected {wanted}\n{report}")
        # What a failed launch wrote inside its arrays is unspecified.
        untouched, expected = inputs.build(program.parameters())
        for name in actual:
            arguments[name][...] = untouched[name][...] = 1
        return _compare(actual, expected, "stray store") or Verdict("same exception")
    if raised:
        return Verdict("missed exception", f"expected {' or '.join(sorted(raised))}")
    return _compare(actual, expected, "wrong values") or Verdict("same values")


def _as_if_large():
    return mock.patch.multiple(
        streaming, LARGE_LAUNCH=0, _STRETCH_BYTES=0, _EVEN_ROW=0, _LONG_ROW=0
    )


def _compare(actual, expected, kind):
    for name, buffer in expected.items():
        if problem := oracle.difference(actual[name], buffer, f"the buffer around {name}"):
            return Verdict(kind, problem)
    return None


def _judge(program, source, arguments, warp_size, folder):
    if group := program.options.get("group"):
        return referee.judge_groups(source, program.shape, arguments, group, warp_size, folder)
    return referee.judge(source, program.shape, arguments, program.options.get("checks", True))


def _launch(source, folder, shape, arguments, **options):
    with loaded(source, folder) as module:
        lw.kernel(**options)(module.kernel)[shape](*arguments.values())
