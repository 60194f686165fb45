"""What differs between operating systems and processors, as far as any one of them can show it."""

import ctypes
import os
import re
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import cpu_target
from lanewise.backends.cpu import llvm
from lanewise.compiler.cpu import effort_for
from lanewise.launcher import system
from lanewise.launcher.entry import launcher_source
from lanewise.support import cache
from tests.backends.support import compile_case

# As LLVM names each system that llvmlite has wheels for, with its lowest level of CPU.
SYSTEMS = {
    "x86_64-unknown-linux-gnu": "baseline",
    "aarch64-unknown-linux-gnu": "neon",
    "arm64-apple-darwin23.4.0": "neon",
    "x86_64-pc-windows-msvc": "baseline",
    "aarch64-pc-windows-msvc": "neon",
}

# A symbol in the assembly, where it is called or its address is taken.
SYMBOL = r"(?:callq\s+\*?|\bbl\s+|movabsq\s+\$|:abs_g0_nc:|adrp\s+x\d+, (?::got:)?)([a-z_]\w+)"

each_system = pytest.mark.parametrize("triple", SYSTEMS)


def machine(triple):
    if "apple" in triple and os.name == "nt":
        pytest.skip("on Windows llvmlite writes only ELF, which is not for Apple's systems")
    return cpu_target.Target(triple, *cpu_target.LEVELS[SYSTEMS[triple]])


def hungry(x, y):
    """It has a large frame, and uses what the oldest processors leave to the C library."""
    i, rows, table = lw.index(), lw.local(10_000, lw.f32), lw.local(40_000, lw.f32)
    rows[i] = table[2 * i] = lw.fma(np.floor(x[i]), np.ceil(x[i]), np.rint(x[i]) + np.trunc(x[i]))
    x[i] = rows[int(y[i])] + table[int(y[i])]
    y[i] = lw.fma(np.floor(y[i]), np.ceil(y[i]), np.rint(y[i]) + np.trunc(y[i]))


@each_system
def test_a_kernel_probes_its_stack_and_calls_only_what_is_supplied(triple):
    case = SimpleNamespace(function=hungry, options={}, shape=4)
    made = compile_case(case, (np.zeros(4, np.float32), np.zeros(4)), machine(triple))
    code = llvm.assembly(made.source, machine(triple), effort_for(made.lowered))
    names = re.findall(SYMBOL, code) + re.findall(r"(\w+)@GOTPCREL", code)
    called = {name for name in names if not name.startswith("lCPI")}
    called = {name[1:] for name in called} if "apple" in triple else called
    assert {"malloc", "free"} <= called <= {*system.C_LIBRARY, "__chkstk", "bzero"}
    assert triple != "aarch64-pc-windows-msvc" or not re.search(r"\b[xw]18\b", code)
    if triple == "x86_64-pc-windows-msvc":
        assert "__chkstk" in called
    else:
        assert re.search(r"subq\s+\$4096, %rsp|sub\s+sp, sp, #1, lsl #12", code)


@each_system
def test_the_launcher_compiles_with_the_system_s_own_long(triple):
    text, windows = launcher_source(triple), "windows" in triple
    magic = b"\xcf\xfa\xed\xfe" if "apple" in triple else b"\x7fELF"
    assert llvm.compile_object(text, machine(triple), llvm.Effort(0)).startswith(magic)
    assert f"declare {'i32' if windows else 'i64'} @lw_thread_start(" in text
    assert ("@SwitchToThread" in text) == windows


def test_every_symbol_of_the_launcher_is_supplied_here():
    text = launcher_source(cpu_target.native().triple)
    needed = {*re.findall(r"(?m)^(?:declare \w+ )?@(?!llvm\.)(\w+)", text)}
    supplied = system.imports(name for name in needed if "Py" in name)
    assert {"lw_clock", "_Py_NoneStruct"} <= needed
    assert [name for name in needed if not supplied.get(name)] == []


def test_a_thread_s_identifier_keeps_its_bits():
    bits = 8 * ctypes.sizeof(ctypes.c_long)
    assert [system.thread_word(n) for n in (7, 2**bits - 2)] == [7, -2]


@each_system
def test_a_system_s_own_level_is_its_own_triple(triple, monkeypatch):
    system.check_supported(triple)
    monkeypatch.setattr(cpu_target, "native", lambda: machine(triple))
    assert cpu_target.level(SYSTEMS[triple]) == machine(triple)


@pytest.mark.parametrize("triple", ["i686-pc-windows-msvc", "s390x-ibm-linux", "riscv64-linux-gnu"])
def test_another_processor_is_refused(triple):
    with pytest.raises(lw.DeviceError, match=f'64-bit CPython.*{triple}; device="python"'):
        system.check_supported(triple)


def test_the_python_device_needs_none_of_cpythons_c_api(python):
    program = """if True:
        import ctypes, numpy as np
        del ctypes.pythonapi
        import lanewise as lw

        def fill(out):
            out[lw.index()] = 7

        lw.kernel(fill, device="python")[2](out := np.zeros(2))
        print(out.tolist())
    """
    assert python("-c", program) == "[7.0, 7.0]"


def test_the_largest_local_arrays_fit_a_thread_with_a_small_stack(python, write):
    main = write(
        "main.py",
        """
        import threading

        @lw.kernel(group=4)
        def deep(out):
            i, table = lw.index(), lw.local(64 * 1024, lw.i32)
            table[i * 1000] = i + 1
            lw.group.barrier()
            out[i] = table[out[i]]

        def run():
            deep[8](out := np.arange(8) * 1000)
            print(*out)

        run()
        threading.stack_size(256 * 1024)
        threading.Thread(target=run).start()
        """,
    )
    assert python(main).splitlines() == ["1 2 3 4 5 6 7 8"] * 2


def test_an_entry_that_windows_will_not_replace_while_it_is_read_is_kept(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path))
    cache.store("key", "name", "old")
    monkeypatch.setattr(os, "replace", refuse)
    cache.store("key", "name", "new")
    assert [*cache.entries("key")] == ["old"]


def test_ctrl_c_at_each_import_of_the_first_launch_leaves_the_next_working(python, write, tmp_path):
    main = write(
        "main.py",
        """
        import signal, sys

        @lw.kernel
        def fill(out):
            out[lw.index()] = np.exp2(lw.vec2(lw.index(), 0.0).length())

        seen = set()

        class Finder:
            def find_spec(name, *_):
                if name.startswith(("lanewise", "llvmlite")) and name not in seen:
                    seen.add(name)
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, Finder)
        out = np.zeros(3)
        while not out.any():
            try:
                fill[3](out)
            except KeyboardInterrupt:
                pass
        print(*out, "lanewise.frontend.calls" in seen)
        """,
    )
    assert python(main, env={"LANEWISE_CACHE": tmp_path / "empty"}) == "1.0 2.0 4.0 True"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_an_interrupt_never_leaves_the_compiler_s_lock_held(python):
    program = """if True:
        import signal
        from lanewise.support.forks import LOCK

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        left_held = 0
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0002)
                while True:
                    with LOCK:
                        pass
            except KeyboardInterrupt:
                pass
            try:
                LOCK.release()
                left_held += 1
            except RuntimeError:
                pass
        print(left_held)
    """
    assert python("-c", program) == "0"
