"""Compiles LLVM text to a SPIR-V module. LLVM ends the process on what it cannot translate."""

import functools
import os
from array import array
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.toolchains.refusals import refusal

# A module declares an extension only if it uses it.
_EXTENSIONS = "--spirv-ext=+SPV_EXT_shader_atomic_float_add"
_HEADER_WORDS = 5
_CAPABILITY, _TYPE_INT, _TYPE_FLOAT, _CONSTANT, _CONSTANT_NULL = 17, 21, 22, 43, 46  # opcodes
_FLOAT16 = 9


def version() -> str:
    import llvmlite

    return f"llvmlite {llvmlite.__version__}"


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.set_option("", _EXTENSIONS)
    return binding


def _make_compatible(binary: bytes) -> bytes:
    """Mend two habits of LLVM's that are valid, but that would shut drivers out.

    It asks for f16 arithmetic at any pointer to a half, where `Float16Buffer` is enough. And it
    writes a zero as a null constant, on which Khronos's translator aborts up to its version 15.
    """
    words = array("I", binary)
    kept, at = words[:_HEADER_WORDS], _HEADER_WORDS
    widths: dict[int, int] = {}  # of each type of number, in words
    while at < len(words):
        size, code = divmod(words[at], 1 << 16)
        operands, at = words[at + 1 : at + size].tolist(), at + size
        if code in (_TYPE_INT, _TYPE_FLOAT):
            widths[operands[0]] = (operands[1] + 31) // 32
        elif code == _CONSTANT_NULL and operands[0] in widths:
            code, operands = _CONSTANT, operands + [0] * widths[operands[0]]
        if (code, operands) != (_CAPABILITY, [_FLOAT16]):
            kept.extend([len(operands) + 1 << 16 | code, *operands])
    return kept.tobytes()


def _translate(source: str, reply: Any, as_text: bool) -> None:
    """Translate unoptimised: the driver optimises, and LLVM's passes make types SPIR-V lacks."""
    llvm = _llvm()
    try:
        module = llvm.parse_assembly(source)
        target = llvm.Target.from_triple(module.triple)
        machine = target.create_target_machine(opt=0, codemodel="default")
        module.data_layout = str(machine.target_data)
        module.verify()
    except RuntimeError as error:
        reply.send(str(error))
    else:
        emitted = machine.emit_assembly(module).encode() if as_text else machine.emit_object(module)
        reply.send(bytes(emitted))


def build(source: str, target: GpuTarget) -> bytes:
    return _make_compatible(_translate_in_child(source, as_text=False))


def assembly(source: str, target: GpuTarget) -> bytes:
    return _translate_in_child(source, as_text=True)


def _translate_in_child(source: str, *, as_text: bool) -> bytes:
    """Translate in a new process, since LLVM reuses one module's labels in the next at random."""
    import multiprocessing

    forks = "fork" in multiprocessing.get_all_start_methods()
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    _llvm()  # so that each fork has it ready
    answers, reply = context.Pipe(duplex=False)
    process = context.Process(target=_translate, args=(source, reply, as_text), daemon=True)
    process.start()
    reply.close()
    with answers:
        try:
            answer = answers.recv()
        except EOFError:
            os._exit(1)  # as LLVM did; the worker's log has its last words
    process.join()
    if isinstance(answer, str):
        raise refusal("LLVM", answer)
    return bytes(answer)
