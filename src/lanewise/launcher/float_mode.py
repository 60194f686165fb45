"""Runs native code in IEEE 754's default mode, whatever another library has done to the thread.

That is rounding to nearest, with subnormals kept and no traps. Reading the control register takes
a few cycles, and it is written only if it differs.
"""

from lanewise.launcher.words import Operand, Program, Word

# MXCSR. Its low six bits only record which exceptions have occurred.
_X86_DEFAULT, _X86_CONTROL = 0x1F80, 0xFFC0


def _read(p: Program) -> Word:
    if not p.is_x86:
        return p.call("llvm.aarch64.get.fpcr")
    slot = p.writer.slot("i32")
    p.writer.call("void", "@llvm.x86.sse.stmxcsr", ("ptr", slot))
    return p.word(f"zext i32 {p.writer.load('i32', slot)} to i64")


def _write(p: Program, mode: Word) -> None:
    if not p.is_x86:
        p.call("llvm.aarch64.set.fpcr", mode, returns="void")
        return
    slot = p.writer.slot("i32")
    p.writer.store("i32", p.writer.value(f"trunc i64 {mode.name} to i32"), slot)
    p.writer.call("void", "@llvm.x86.sse.ldmxcsr", ("ptr", slot))


def set_default_mode(p: Program) -> None:
    _write(p, p.word(f"add i64 0, {_X86_DEFAULT if p.is_x86 else 0}"))


def give_in_default_mode(p: Program, function: str, *arguments: Operand) -> None:
    """Return what the function gives. The caller's own mode comes back afterwards."""
    mode = _read(p)
    with p.when((mode & _X86_CONTROL).differs(_X86_DEFAULT) if p.is_x86 else mode):
        set_default_mode(p)
        result = p.call(function, *arguments)
        _write(p, mode)
        p.give(result)
    p.give(p.call(function, *arguments))
