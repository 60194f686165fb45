"""Generated source, as something that the host can run.

The source is compiled as it is, but for its declarations of shared memory, which C++ cannot say.
"""

import ctypes
import re
from contextlib import contextmanager

from lanewise.errors import CompileError
from tests.shim import compiling
from tests.shim.machine import check, exclusive

SECONDS = 120  # of the processor's time, after which a launch is taken to hang

_ALIGNED = r"__attribute__\(\(aligned\(16\)\)\)"
_ARRAY = re.compile(
    rf"^ *(?:__shared__ {_ALIGNED}|threadgroup) u8 (\w+)\[(\d+)\](?: {_ALIGNED})?;$", re.MULTILINE
)
_REGION = re.compile(rf"^ *extern __shared__ {_ALIGNED} u8 (\w+)\[\];$", re.MULTILINE)
_ENTRY = re.compile(
    r"^(?:kernel|extern \"C\" __global__) void (?:__launch_bounds__\(\d+\) )?(\w+)\(([^{]*)\)\s*{",
    re.MULTILINE,
)
_BOUND = re.compile(r"(?:__launch_bounds__|max_total_threads_per_threadgroup)\((\d+)\)")
_STRUCT = re.compile(r"^struct \w+ {([^}]*)}", re.MULTILINE)
_POSITIONS = {
    "thread_position_in_threadgroup": "s.thread_id",
    "threadgroup_position_in_grid": "s.group_id",
    "thread_position_in_grid": "{{{}}}".format(
        ", ".join(f"s.group_id.{a} * s.group.{a} + s.thread_id.{a}" for a in "xyz")
    ),
}

_entries = {}  # the address of each compiled kernel, by its kind and source
_rehearsal = None  # the kernels that have been asked for, while there is one


class Launch(ctypes.Structure):
    _fields_ = [
        ("entry", ctypes.c_void_p),
        *((name, ctypes.c_uint * 3) for name in ("groups", "group")),
        *((name, ctypes.c_uint) for name in ("lanes", "backwards", "seconds", "shared", "region")),
        ("words", ctypes.c_char_p),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
    ]


def _argument(parameter):
    """What Metal passes to a parameter with this attribute; CUDA's one parameter has none."""
    declaration, _, attribute = parameter.strip().removesuffix("]]").partition("[[")
    type_, name = declaration.strip().rpartition(" ")[0], attribute.partition("(")[0]
    if attribute in ("", "buffer(0)"):
        return f"*({type_.rstrip('&')}*)s.words"
    if name == "buffer":
        return f"({type_})s.buffers[{attribute[len(name) :]} - 1]"
    return f"({type_})s.region" if attribute == "threadgroup(0)" else _POSITIONS[attribute]


class Kernel:
    def __init__(self, source, kind):
        self.key = self.kind, self.source = kind, source
        self.symbol, parameters = _ENTRY.search(source).groups()
        self.parameters = parameters.split(",")
        self.buffers = parameters.count("[[buffer(") - 1
        self.has_region = "[[threadgroup(" in parameters
        self.max_group = int(found[1]) if (found := _BOUND.search(source)) else 1024
        self.size = 8 * len(re.findall("[;,]", _STRUCT.search(source)[1]))  # of its arguments
        self.shared = 0
        source = source.replace(" [[threadgroup(0)]]", "")
        # NVIDIA's threads are scheduled apart, so one that polls lets the others run.
        source = source.replace("(*(volatile ", "(shim::yield(), *(volatile ")
        self.body = _REGION.sub(
            r"u8* const \1 = shim::state.region;", _ARRAY.sub(self._place, source)
        )

    def _place(self, array):
        offset, size = self.shared, int(array[2])
        self.shared += size + -size % 16
        return f"u8* const {array[1]} = shim::state.shared + {offset};"

    def text(self, number):
        arguments = ", ".join(map(_argument, self.parameters))
        launch = f"auto& s = shim::state; {self.symbol}({arguments});"
        return (
            f'#line 1 "generated"\nnamespace kernel_{number} {{\n{self.body}\n'
            f'extern "C" void entry_{number}() {{ {launch} }}\n}}\n'
        )

    def compile(self):
        if _rehearsal is not None:
            _rehearsal[self.key] = self
        elif self.key not in _entries:
            _compile_together([self])

    def run(self, groups, group, region, words, buffers, lanes, backwards):
        self.compile()
        if _rehearsal is None:
            addresses = (ctypes.c_void_p * len(buffers))(*buffers)
            settings = lanes, backwards, SECONDS, self.shared, region
            launch = Launch(_entries[self.key], groups, group, *settings, words, addresses)
            with exclusive():
                problem = compiling.scheduler().shim_launch(ctypes.byref(launch))
            check(problem is None, f"{self.symbol}, {(problem or b'').decode(errors='replace')}")


def _compile_together(batch):
    text = "".join(kernel.text(number) for number, kernel in enumerate(batch))
    library = compiling.library(batch[0].kind, text)
    for number, kernel in enumerate(batch):
        _entries[kernel.key] = ctypes.cast(library[f"entry_{number}"], ctypes.c_void_p).value


@contextmanager
def rehearsal():
    """Inside it, kernels are noted and not run. Gives them, by their keys."""
    global _rehearsal
    _rehearsal = {}
    try:
        yield _rehearsal
    finally:
        _rehearsal = None


def compile_all(kernels):
    """A kernel that the compiler refuses is left to fail when it is used."""
    batch = [kernel for kernel in kernels if kernel.key not in _entries]
    try:
        if batch:
            _compile_together(batch)
    except CompileError:
        if len(batch) > 2:
            compile_all(batch[: len(batch) // 2])
            compile_all(batch[len(batch) // 2 :])
