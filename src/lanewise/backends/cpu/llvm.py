"""Calls LLVM: to read text or optimise it into an object file, and to load one in this process."""

import functools
import gc
import importlib
import mmap
import re
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from lanewise.abi.cpu_target import Target, native
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import uninterrupted

# If its import were interrupted, the next would leave the package without its submodules.
binding = uninterrupted(importlib.import_module)("llvmlite.binding")

# A loaded object takes three memory maps, and LLVM aborts the process if it cannot have one.
_SPARE_MAPS = 24
_UNUSED_ENGINES: list[Any] = []


class Effort(NamedTuple):
    level: int = 2
    vectorises_loops: bool = False


USUAL_EFFORT = Effort()


@functools.cache
def _initialise(foreign: bool) -> None:
    if foreign:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    else:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()


def _for_loader(target: Target) -> Target:
    """Give the target to compile for, so that the loader can read the object.

    It reads ELF on Windows too, and LLVM aborts on ELF for Windows on Arm. So that code is for
    plain Arm, whose calls are the same. Windows keeps the register x18.
    """
    if target.is_windows and not target.is_x86:
        features = ",".join(filter(None, [target.features, "+reserve-x18"]))
        return Target("aarch64-unknown-none", target.cpu, features)
    return target


def _create_machine(target: Target, triple: str, level: int, **options: Any) -> Any:
    _initialise(target.triple != native().triple)
    found = binding.Target.from_triple(triple)
    return found.create_target_machine(target.cpu, target.features, opt=level, **options)


def _new_machine(target: Target, level: int) -> Any:
    # Elsewhere the large code model lets the loader put code and data anywhere. It costs a register
    # and an instruction for each constant.
    reloc, model = ("pic", "small") if _is_compact(target) else ("default", "jitdefault")
    # llvmlite asks for ELF by itself, but only when it runs on Windows.
    triple = target.triple + "-elf" * (target.is_windows and not native().is_windows)
    return _create_machine(target, triple, level, reloc=reloc, codemodel=model, jit=True)


def _is_compact(target: Target) -> bool:
    """Whether an object's constants are reached relative to its code, and so must lie near it."""
    return "linux" in target.triple and target.is_x86


_machine = functools.cache(_new_machine)


def _without_stubs(text: str, target: Target) -> str:
    """Call other objects through the table of addresses: the loader keeps no room for stubs."""
    if not _is_compact(target):
        return text
    text = re.sub(r"(?m)^declare (?!.*@llvm\.).*\)$", r"\g<0> nonlazybind", text)
    return text + '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}\n'


def _optimise(text: str, target: Target, effort: Effort) -> Any:
    machine = _machine(target, effort.level)
    module = binding.parse_assembly(_without_stubs(text, target), binding.create_context())
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    if not effort.level:
        return module
    options = binding.create_pipeline_tuning_options(effort.level)
    options.loop_vectorization = options.loop_interleaving = effort.vectorises_loops
    options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    manager = builder.getModulePassManager()
    manager.run(module, builder)
    # llvmlite's own `close` misses this method, which leaks every pass and its working memory.
    binding.newpassmanagers.NewPassManager._dispose(manager)
    manager.detach()
    return module


@uninterrupted
def compile_object(text: str, target: Target, effort: Effort = USUAL_EFFORT) -> bytes:
    target = _for_loader(target)
    return bytes(_machine(target, effort.level).emit_object(_optimise(text, target, effort)))


@functools.cache
def _linkable_machine(target: Target, level: int) -> Any:
    return _create_machine(target, target.triple, level, reloc="pic", codemodel="small")


@uninterrupted
def compile_linkable(text: str, target: Target, effort: Effort = USUAL_EFFORT) -> bytes:
    """A position-independent object file, for the system's linker."""
    return bytes(
        _linkable_machine(target, effort.level).emit_object(_optimise(text, target, effort))
    )


@uninterrupted
def assembly(text: str, target: Target, effort: Effort = USUAL_EFFORT) -> str:
    target = _for_loader(target)
    return str(_machine(target, effort.level).emit_assembly(_optimise(text, target, effort)))


@uninterrupted
def types_of(text: str, function: str, places: Mapping[str, str]) -> dict[str, str]:
    """The types of a function's values, given the block of each, or "" for a parameter."""
    module, blocks = binding.parse_assembly(text, binding.create_context()), {*places.values()}
    found = module.get_function(function[1:])
    wanted = (block for block in found.blocks if block.name in blocks)
    values = [*found.arguments, *(item for block in wanted for item in block.instructions)]
    return {name: str(value.type) for value in values if (name := f"%{value.name}") in places}


def _has_room() -> bool:
    """Whether the system allows more memory maps. Those of `mmap` are shared, so none merge."""
    try:
        return len([mmap.mmap(-1, mmap.PAGESIZE) for _ in range(_SPARE_MAPS)]) > 0
    except OSError:
        return False


@uninterrupted
def _free(*engines: Any) -> None:
    """Close these engines, or queue them if the lock is held: a finaliser must not wait."""
    _UNUSED_ENGINES.extend(engines)
    if LOCK.acquire(blocking=False):
        try:
            while _UNUSED_ENGINES:
                _UNUSED_ENGINES.pop().close()
        finally:
            LOCK.release()


class Code:
    """A function of an object file, which stays loaded while this lives.

    Each has an engine of its own, since LLVM frees code only with its engine.
    """

    @uninterrupted
    def __init__(self, binary: bytes, name: str, imports: Mapping[str, int] | None = None) -> None:
        with LOCK:
            _free()
            if not _has_room():
                gc.collect()  # a kernel is in a cycle with its plans
                if not _has_room():
                    raise MemoryError(
                        "no more code can be loaded, since this process has nearly all the memory "
                        "maps that the system allows (vm.max_map_count on Linux). Each compiled "
                        "kernel takes three, so drop the kernels that are no longer needed"
                    )
            # llvmlite's own memory manager, the default on Arm, puts the sections in one block.
            empty, machine = binding.parse_assembly(""), _new_machine(_for_loader(native()), 0)
            engine = binding.create_mcjit_compiler(empty, machine, _is_compact(native()) or None)
            # Not at exit, when a daemon thread or the pool may still be in the code.
            weakref.finalize(self, _free, engine).atexit = False
            for symbol, address in (imports or {}).items():
                binding.add_symbol(symbol, address)
            engine.add_object_file(binding.ObjectFileRef.from_data(binary))
            engine.finalize_object()
            self.address: int = engine.get_function_address(name)
