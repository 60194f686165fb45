"""The system's C compiler and archiver."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lanewise.abi.cpu_target import CPU_LEVELS

# All are part of the C library in later versions of glibc, and then cost nothing.
SYSTEM_LIBRARIES = ("pthread", "dl", "m")
_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off")
_LOG_CHARACTERS = 4000


def _command(variable: str, default: str, what: str) -> list[str]:
    given = os.environ.get(variable, "").strip()
    words = shlex.split(given) or [default]
    if found := shutil.which(words[0]):
        return [os.path.abspath(found), *words[1:]]
    if given:
        raise ValueError(f"{variable} is {given!r}, but there is no such program")
    raise ValueError(
        f"lanewise export needs {what}, but {default} was not found. "
        f"Install one, or name it in the variable {variable}"
    )


def _run(command: Sequence[str], folder: Path | None = None) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        log = (done.stderr or done.stdout)[:_LOG_CHARACTERS]
        raise ValueError(f"{shlex.join(command[:2])} failed with status {done.returncode}\n{log}")
    return done.stdout.strip()


class Toolchain:
    """A compiler and an archiver. The compiler decides the architecture, unless the targets do."""

    def __init__(self, wanted: str | None) -> None:
        is_foreign = wanted not in (None, platform.machine())
        what = f"a C compiler for {wanted}" if is_foreign else "a C compiler, such as gcc or clang"
        self._cc = _command("CC", f"{wanted}-linux-gnu-gcc" if is_foreign else "cc", what)
        machine, name = _run([*self._cc, "-dumpmachine"]), shlex.join(self._cc)
        self.architecture = machine.partition("-")[0]
        if self.architecture not in CPU_LEVELS or "linux" not in machine:
            raise ValueError(
                f"a library can be exported for Linux on {' or '.join(CPU_LEVELS)}, but {name} "
                f"compiles for {machine or 'something else'}. Name a cross compiler in CC"
            )
        if wanted not in (None, self.architecture):
            raise ValueError(f"the target is for {wanted}, but {name} compiles for {machine}")
        own = _run([*self._cc, "-print-prog-name=ar"]) or "ar"
        self._ar = _command("AR", own, "an archiver")

    def compile(self, folder: Path, source: str) -> str:
        made = f"{source.removesuffix('.c')}.o"
        _run([*self._cc, "-c", *_FLAGS, source, "-o", made], folder)
        return made

    def link(self, folder: Path, objects: Sequence[str], static: str, shared: str) -> None:
        _run([*self._ar, "rcsD", static, *objects], folder)
        options = [f"-Wl,-soname,{shared}", "-Wl,-z,noexecstack", "-Wl,--as-needed"]
        libraries = [f"-l{name}" for name in SYSTEM_LIBRARIES]
        _run([*self._cc, "-shared", *options, *objects, *libraries, "-o", shared], folder)
