"""What a pass may know besides the module."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.abi.targets import GpuTarget
from lanewise.ir.nodes import Function, Message
from lanewise.ir.ops import Opcode
from lanewise.ir.types import Type

_CPU_SHARED = 64 * 1024


class Facts(NamedTuple):
    """What the launcher has checked. `inputs` holds the bit sets of `abi.facts`."""

    inputs: tuple[int, ...] = ()
    small_grid: bool = False
    sharing: int | None = None  # a level of `Sharing`; by default, what an ordinary launch needs
    # For a CPU, the launch that the lanes are fitted to; by default, a large one. It is a hint.
    shape: tuple[int, ...] = ()
    cores: int = 1


class Machine(NamedTuple):
    """The traits of a CPU that passes care about."""

    vector_bits: int = 256
    registers: int = 16
    converts_f16: bool = True
    has_masks: bool = False


@dataclass(frozen=True)
class Abilities:
    """What a GPU back end can write for its target. Passes lower the rest."""

    # By math mode, the `math` operations that it takes, as (name, type).
    functions: Mapping[str, frozenset[tuple[str, Type]]] = field(default_factory=dict)
    # Its `warp_reduce` and `warp_scan` operations, as (opcode, combiner, type).
    collectives: frozenset[tuple[Opcode, str, Type]] = frozenset()
    votes: bool = False  # whether it has `barrier_any`
    static_shared: int = 1 << 30  # arrays past this total must be in the shared region
    flushing_adds: bool = False  # whether its f32 atomic add flushes subnormal numbers


class Context(NamedTuple):
    """What is given: the library, the facts and the target. Decisions go on the module."""

    # Gives the IR of a library function, for a name, operand types and a math mode.
    resolve: Callable[[str, Sequence[Type], str], Function]
    facts: Facts = Facts()
    machine: Machine = Machine()
    gpu: GpuTarget | None = None
    abilities: Abilities = Abilities()

    @property
    def max_shared(self) -> int:
        return self.gpu.usable_shared if self.gpu else _CPU_SHARED

    def too_much_shared(self, kernel: Function) -> Message:
        """The complaint of a kernel that needs more shared memory than the device has."""
        name = kernel.name.replace("{", "{{").replace("}", "}}")
        text = f"{name} needs {{}} bytes of shared memory, but the device has {self.max_shared}"
        return Message(text, ("int",), "ValueError")

    @property
    def target(self) -> GpuTarget:
        assert self.gpu is not None
        return self.gpu
