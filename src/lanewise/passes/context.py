"""What a pass may know besides the module."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from lanewise.abi.sharing.hazards import Sharing
from lanewise.abi.targets import GpuTarget
from lanewise.analysis.groups import Tiling
from lanewise.analysis.sharing.hazards import Shared
from lanewise.ir.nodes import Function, Module, Op
from lanewise.ir.ops import Opcode
from lanewise.ir.types import Type


@dataclass(frozen=True)
class Facts:
    """What the launcher has checked. `inputs` holds the bit sets of `capture.arrays`."""

    inputs: tuple[int, ...] = ()
    small_grid: bool = False
    widest: tuple[int, ...] = ()  # for a GPU: the size of the widest scalar in each input
    sharing: int | None = None  # a level of `Sharing`; by default, what an ordinary launch needs


@dataclass(frozen=True)
class Machine:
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


@dataclass
class Launch:
    """What the passes for a GPU decide that the host must know. See `abi.launches.Layout`."""

    sites: list[Op] = field(default_factory=list)  # each check and print, by its number
    group: tuple[int, int, int] | None = None
    reserved: int = 0  # shared bytes that do not count against the kernel
    singles: tuple[int, ...] = ()
    shared: tuple[object, ...] = ()
    shared_bytes: int = 0  # of all the arrays whose sizes are constant


@dataclass
class Context:
    # Gives the IR of a library function, for a name, operand types and a math mode.
    resolve: Callable[[str, Sequence[Type], str], Function]
    checks: bool = True
    facts: Facts = Facts()
    shared: Shared | None = None  # what the threads of the portable kernel may share
    machine: Machine = Machine()
    max_shared: int = 64 * 1024
    lanes: int = 0  # threads per vector: 0 until `choose_lanes` has run
    channels: int = 0  # the likely length of a row, if `fold_rows` has made each row one thread
    disjoint: bool = False  # whether the interior assumes that no written array overlaps another
    rows: int = 1  # how many the CPU walks together, a few columns at a time
    tiling: Tiling | None = None  # for a kernel with groups, once its collectives are lowered
    gpu: GpuTarget | None = None
    abilities: Abilities = Abilities()
    launch: Launch = field(default_factory=Launch)
    watch: Callable[[str, Module], None] | None = None  # gets each pass's name and result

    @property
    def in_order(self) -> bool:
        """Whether the threads must run one at a time, in row-major order."""
        return self.facts.sharing == Sharing.SERIAL

    @property
    def target(self) -> GpuTarget:
        assert self.gpu is not None
        return self.gpu


Pass = Callable[[Module, Context], Module]
