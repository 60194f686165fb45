"""The CPU back end's code for 64-bit Arm, run under qemu."""

import ctypes
import math
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from lanewise.abi import cpu_target
from lanewise.abi.host_layout import Job
from lanewise.capture import guard_sets, guards
from lanewise.language.scalars import scalar_class, scalar_family
from tests.backends.support import FAMILIES, cases_of, compile_case, program, run, shape_of
from tests.harness import oracle

pytestmark = pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")

# One case of a family in so many. tests/compiler has the others compiled, for one level or another.
STEP = 4
# What a process that loads the code can be relied on to have.
C_LIBRARY = {"memset", "memcpy", "memmove", "malloc", "calloc", "free"}


class Launch:
    """A case, as launcher.c takes it."""

    def __init__(self, case):
        self.case, self.arguments = case, case.arguments()
        made = compile_case(case, self.arguments, cpu_target.level("neon"))
        self.artefact = made.artefact
        self.inputs = [
            (expected, made.objects[path])
            for path, expected in guard_sets.inputs(self.artefact.guards).items()
        ]
        # Arrays that overlap still do, and each keeps its alignment.
        self.stretches = []
        arrays = [x for expected, x in self.inputs if isinstance(expected, guards.Array) and x.size]
        for low, high in sorted(map(byte_bounds, arrays)):
            if self.stretches and low < self.stretches[-1][1]:
                self.stretches[-1][1] = max(high, self.stretches[-1][1])
            else:
                self.stretches.append([low, high])
        self.memory, self.offsets = bytearray(), []
        for low, high in self.stretches:
            self.memory += bytes((low - len(self.memory)) % 64)
            self.offsets.append(len(self.memory))
            self.memory += ctypes.string_at(low, high - low)

    def _words(self):
        """Each word, and whether it is an offset into the memory."""
        for expected, value in self.inputs:
            if isinstance(expected, guards.Array):
                places = zip(self.stretches, self.offsets, strict=True)
                first = value.ctypes.data
                found = (offset + first - low for (low, high), offset in places if first < high)
                yield struct.pack("<q", next(found, 0)), True
                yield from ((struct.pack("<q", n), False) for n in value.shape + value.strides)
            elif scalar_family(expected.name) == "f":
                yield struct.pack("<d", scalar_class(expected.name)(value)), False
            else:
                yield struct.pack("<Q", int(value) % 2**64), False

    def request(self):
        shape, words = shape_of(self.case), [*self._words()]
        tile = self.artefact.group or (*[1] * (len(shape) - 1), self.artefact.lanes)
        units = math.prod(-(-extent // size) for extent, size in zip(shape, tile, strict=True))
        job = np.zeros(Job.SIZE, np.int64)
        job[Job.SHAPE : Job.SHAPE + len(shape)] = shape
        header = struct.pack("<3q", len(words), len(self.memory), units)
        flags = bytes(flag for _, flag in words)
        return b"".join([header, job.tobytes(), *(word for word, _ in words), flags, self.memory])

    def finish(self, reply):
        for (low, high), offset in zip(self.stretches, self.offsets, strict=True):
            ctypes.memmove(low, reply[offset : offset + high - low], high - low)


@pytest.fixture(scope="module")
def tools():
    qemu = program("qemu-aarch64", "qemu", "qemu-user")
    packages = "gcc-aarch64-linux-gnu and libc6-dev-arm64-cross"
    return qemu, *(program(f"aarch64-linux-gnu-{n}", "qemu", packages) for n in ("gcc", "objdump"))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_computes_what_python_does_with_neon(family, tools, tmp_path):
    qemu, gcc, objdump = tools
    launches = [*map(Launch, cases_of(family)[::STEP])]
    symbols = [launch.artefact.symbol for launch in launches]
    objects = sorted({tmp_path / f"{symbol}.o" for symbol in symbols})
    for launch in launches:
        (tmp_path / f"{launch.artefact.symbol}.o").write_bytes(launch.artefact.binary)

    listing = run(objdump, "--disassemble", "--syms", *objects).decode()
    assert re.search(r"\bv\d+\.(16b|8h|4s|2d)\b", listing), "no kernel uses a 128-bit vector"
    assert set(re.findall(r"\*UND\*\s+\w+\s+(\w+)", listing)) <= C_LIBRARY

    table, launcher = tmp_path / "table.c", Path(__file__).with_name("launcher.c")
    names = ", ".join(symbols)
    table.write_text(f"typedef void K(); K {names}; K* const KERNELS[] = {{{names}, 0}};")
    layout = (f"-DJOB_{name}={field}" for name, field in Job.members().items())
    run(gcc, "-static", *layout, launcher, table, *objects, "-o", tmp_path / "launcher")
    replies = run(qemu, tmp_path / "launcher", input=b"".join(map(Launch.request, launches)))
    for launch in launches:
        reply, replies = replies[: len(launch.memory)], replies[len(launch.memory) :]
        launch.finish(reply)
        case = launch.case
        oracle.assert_same(launch.arguments, case.expected(), case.name, case.ulps)
