"""Run each launch of a case on a device and in plain Python, and require what its rule says."""

import traceback
import warnings
from collections import defaultdict

import numpy as np

import lanewise as lw
from lanewise.language.threads import position
from tests.fuzz.cases import APART, CONFLICT, MISSING_BARRIER, UPDATES
from tests.fuzz.modules import loaded
from tests.fuzz.trial import IN_ORDER, INVALID, REFUSED, Verdict
from tests.harness import devices, oracle


class Record:
    """Which threads load and store each address, and after how many barriers."""

    def __init__(self, group):
        self.group, self.phase = group, 0
        self.loads, self.stores = defaultdict(set), defaultdict(set)

    def note(self, table, address):
        table[address].add((position.index, self.phase))

    def collides(self, *tables):
        """Whether a store meets an access from one of these tables, with no barrier between."""
        return any(
            one != other and (when == then or not self._together(one, other))
            for address, stores in self.stores.items()
            for table in tables
            for other, then in table.get(address, ())
            for one, when in stores
        )

    def _together(self, one, other):
        return self.group is not None and one[0] // self.group == other[0] // self.group


class Watched:
    """An array of numbers whose accesses go into a record."""

    def __init__(self, array, record):
        self._array, self._record = array, record
        self.shape, self.dtype = array.shape, array.dtype

    def __len__(self):
        return len(self._array)

    def __getitem__(self, key):
        item = self._array[key]
        if isinstance(item, np.ndarray):
            return Watched(item, self._record)
        self._record.note(self._record.loads, self._address(key))
        return item

    def __setitem__(self, key, value):
        self._record.note(self._record.stores, self._address(key))
        self._array[key] = value

    def _address(self, key):
        return self._array[(*np.index_exp[key], ...)].ctypes.data


def plain_python(case, module, shape, arguments):
    """Run the threads in row-major order, and give the record. Updates are not recorded."""
    record = Record(case.group)

    def watched(value):
        is_watched = isinstance(value, np.ndarray) and case.rule != UPDATES
        return Watched(value, record) if is_watched else value

    arguments = [*map(watched, arguments)]
    if case.group is None:
        oracle.run(module.kernel, shape, *arguments)
        return record
    shared = {}

    def allocate(size, dtype):
        return shared.setdefault(lw.index() // case.group, watched(np.zeros(size, dtype)))

    scope = {"shared": allocate}
    exec(_as_generator(case), scope)
    with oracle.launch(shape) as threads:
        running = {index: scope["kernel"](*arguments) for index in threads}
        while running:
            for position.index, thread in [*running.items()]:
                if next(thread, None) is None:
                    del running[position.index]
            record.phase += 1
    return record


def _as_generator(case):
    """The source of a kernel with groups, as a generator that yields at each barrier."""
    source = case.source() + "    yield\n"
    for call, plain in (
        ("barrier()", "yield True"),
        ("thread()", f"(lw.index() % {case.group})"),
        ("id()", f"(lw.index() // {case.group})"),
        ("shared", "shared"),
    ):
        source = source.replace(f"lw.group.{call}", plain)
    return source


def trial_of_case(case, device_name, folder):
    """The first launch that fails decides, or else one that was not simply run."""
    device, verdicts = devices.resolve(device_name), []
    with loaded(case.source(), folder) as module:
        kernel = lw.kernel(module.kernel, device=device, group=case.group)
        for launch in case.launches:
            has_warned = any(verdict.kind == IN_ORDER for verdict in verdicts)
            kind, detail = _launch(case, module, kernel, launch, device.kind, has_warned)
            verdicts.append(Verdict(kind, f"in the launch {launch}\n{detail}"))
    return max(verdicts, key=lambda verdict: (verdict.failed, verdict.kind != "same values"))


def _build(case, module, launch):
    arrays = {name: array.copy() for name, array in case.arrays.items()}
    return arrays, [eval(text, vars(module), arrays) for text in launch.arguments]


def _launch(case, module, kernel, launch, kind, has_warned):
    expected, arguments = _build(case, module, launch)
    try:
        record = plain_python(case, module, launch.shape, arguments)
    except Exception:
        return Verdict(INVALID, traceback.format_exc(limit=-2))
    # Stores alone are flags, in a case that keeps its threads apart.
    collides = record.collides(record.loads, *[record.stores] * (case.rule != APART))
    if case.rule != CONFLICT and collides != (case.rule == MISSING_BARRIER):
        return Verdict(INVALID, f"its threads {'do' if collides else 'do not'} collide")
    actual, arguments = _build(case, module, launch)
    error, said = _outcome(kernel, launch.shape, arguments)
    on_gpu = kind not in devices.HOSTS
    must_refuse = collides and (kind != "cpu" or case.rule == MISSING_BARRIER)
    must_overflow = case.overflows and kind != "python"  # whose `int` grows
    if isinstance(error, lw.RaceError | lw.CompileError) and case.may_lack_atomics and on_gpu:
        must_refuse = True
    elif error and not isinstance(
        error, lw.RaceError if must_refuse else OverflowError if must_overflow else ()
    ):
        report = "".join(traceback.format_exception(error, limit=-3))
        return Verdict(f"unexpected {type(error).__name__}", report)
    if must_refuse or must_overflow:
        if error is None:
            return Verdict("missed exception", "RaceError" if must_refuse else "OverflowError")
        if not must_refuse:
            return Verdict("same exception")
        touched = kind != "python" and _difference(case, actual, case.arrays)
        return Verdict("stores before a refusal", touched) if touched else Verdict(REFUSED)
    if problem := _difference(case, actual, expected):
        return Verdict("wrong values", problem)
    if not collides:
        return Verdict("false alarm", said[0]) if said else Verdict("same values")
    if len(said) > 1 or not (said or has_warned):
        return Verdict(f"{len(said)} warnings", "\n".join(said))
    return Verdict(IN_ORDER)


def _outcome(kernel, shape, arguments):
    """The exception, and the warnings that are about threads rather than about number types."""
    error = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            kernel[shape](*arguments)
        except Exception as raised:
            error = raised
    said = [str(warning.message) for warning in caught if warning.category is lw.KernelWarning]
    return error, [text for text in said if "independent" in text or "atomic" in text]


def _difference(case, actual, expected):
    for name in expected:
        pair = actual[name], expected[name]
        if problem := oracle.difference(
            *(map(np.sort, pair) if name in case.unordered else pair), name
        ):
            return problem
    return None
