"""Modules, functions, operations and values."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.abi.schedules import Pricing
from lanewise.ir import ops
from lanewise.ir.inputs import ArrayInput, Input, ScalarInput
from lanewise.ir.ops import Opcode
from lanewise.ir.schedule import Schedule
from lanewise.ir.types import BOOL, I64, VOID, Type

T = TypeVar("T")


class Location(NamedTuple):
    """A span of the user's source. `end` is -1 where it runs past its first line."""

    file: str
    function: str
    line: int
    column: int
    end: int
    text: str
    caller: "Location | None" = None

    def called_from(self, caller: "Location") -> "Location":
        return self._replace(caller=self.caller.called_from(caller) if self.caller else caller)


class Message(NamedTuple):
    """What a check or a print says: a `str.format` template, and the class of each value."""

    template: str
    classes: tuple[str, ...] = ()
    error: str = ""  # the exception that a check raises
    optional: bool = False  # whether `checks=False` drops it


class Table(NamedTuple):
    """A constant array."""

    element: Type
    values: tuple[Any, ...]


class Trips(NamedTuple):
    """What is known of a general loop that counts, such as a counted loop once it is lowered."""

    rounds: int | None = None  # its trip count, if that is constant
    traverses_array: bool = False  # whether each round moves on in an array, so that it ends soon


class Value:
    """An SSA value: a constant, a variable or an operation. Values are compared by identity."""

    __slots__ = ("type",)
    type: Type


class Const(Value):
    """A constant. `const` makes each only once. The one constant pointer, 0, is never followed."""

    __slots__ = ("value",)

    def __init__(self, type_: Type, value: Any) -> None:
        self.type, self.value = type_, value


class Var(Value):
    """A parameter of a function or a loop, or a result of a construct or a call.

    `bounds` is a fact about a kernel's parameter: the range of an integer, or of the offsets from
    a pointer that are in its array.
    """

    __slots__ = ("bounds", "name", "owner")

    def __init__(self, type_: Type, name: str = "", owner: "Op | None" = None) -> None:
        self.type, self.name, self.owner = type_, name, owner
        self.bounds: tuple[int, int] | None = None


Region: TypeAlias = list["Op"]


class Op(Value):
    """An operation, and the value that it gives if its type is not void."""

    __slots__ = ("attr", "code", "location", "operands", "params", "regions", "results")

    def __init__(
        self,
        code: Opcode,
        operands: Sequence[Value] = (),
        type_: Type = VOID,
        attr: Any = None,
        location: Location | None = None,
    ) -> None:
        self.code, self.operands, self.type = code, operands, type_
        self.attr = attr  # of the kind that `code.attribute` names
        self.location = location
        self.regions: Sequence[Region] = ()
        self.params: Sequence[Var] = ()
        self.results: Sequence[Var] = ()


@dataclass(eq=False)
class Function:
    """A function. Its last operation is its only `return`, unless it cannot return at all."""

    name: str
    params: list[Var] = field(default_factory=list)
    body: Region = field(default_factory=list)


class ArrayParams(NamedTuple):
    """The parameters of a kernel that describe one of its array inputs."""

    input: ArrayInput
    number: int  # its position among the inputs
    pointer: Var
    extents: list[Var]
    strides: list[Var]

    @property
    def params(self) -> list[Var]:
        return [self.pointer, *self.extents, *self.strides]


STAGES = ("frontend", "portable", "optimised", "lowered")


class Origin(NamedTuple):
    """What the frontend knew that the operations do not show, and how far the module has come."""

    name: str  # the kernel's, as the user spelt it
    stage: str = "frontend"
    warp_size: int | None = None  # None unless the kernel has read it
    double: tuple[str, Location | None] | None = None  # what first names an f64, and where
    checks: bool = True  # the option, which every stage but the first has applied
    independent: bool = False  # the option
    uses_arrays: bool = False  # whether it makes arrays, or has operations on whole ones
    lanes: int | None = None  # the option


class Launch(NamedTuple):
    """What the passes for a GPU decide that the host must know. See `abi.launches.Layout`."""

    sites: tuple[tuple[Message, Location | None], ...] = ()  # each check and print, by its number
    group: tuple[int, int, int] | None = None
    alignments: tuple[int, ...] = ()  # of each input's pointer and strides; 0 if it is no array
    singles: tuple[int, ...] = ()
    shared: tuple[Any, ...] = ()
    shared_bytes: int | None = 0  # for one group; None if that depends on the arguments
    reserved: int = 0  # the part of them that does not count against the kernel
    scratch: tuple[Any, ...] = ()


@dataclass(eq=False)
class Module:
    """A kernel, with the functions that it calls, and the launch that it is made for."""

    kernel: Function
    inputs: tuple[Input, ...] = ()
    rank: int = 1
    group: tuple[int, ...] | None = None
    math: str = "fused"
    grid_limit: int = EXTENT_LIMIT
    origin: Origin | None = None
    interruptible: bool = True  # or on the CPU, a group that has begun runs to its end
    schedule: Schedule = field(default_factory=Schedule)
    launch: Launch = field(default_factory=Launch)
    pricing: Pricing = field(default_factory=Pricing)  # for the launcher; no part of the text
    _analyses: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    @property
    def checks(self) -> bool:
        """Whether the kernel keeps its optional checks."""
        return self.origin is None or self.origin.checks

    @property
    def uses_arrays(self) -> bool:
        return self.origin is not None and self.origin.uses_arrays

    def analysis(self, run: Callable[["Module"], T]) -> T:
        """`run(self)`, worked out once. A pass that changes anything gives another `Module`."""
        if run not in self._analyses:
            self._analyses[run] = run(self)
        return cast(T, self._analyses[run])

    def with_schedule(self, **decisions: Any) -> "Module":
        return replace(self, schedule=self.schedule._replace(**decisions))

    def with_launch(self, **decisions: Any) -> "Module":
        return replace(self, launch=self.launch._replace(**decisions))

    def at_stage(self, stage: str) -> "Module":
        origin = self.origin or Origin(self.kernel.name)
        return replace(self, origin=origin._replace(stage=stage))

    def with_kernel(self, kernel: Function) -> "Module":
        return replace(self, kernel=kernel)

    def with_retyped_kernel(self, kernel: Function) -> "Module":
        """The module with a kernel that takes its scalar inputs as other types."""
        module, inputs = self.with_kernel(kernel), [*self.inputs]
        for number, param in module.scalars().items():
            inputs[number] = ScalarInput(inputs[number].name, param.type)
        return replace(module, inputs=tuple(inputs))

    def of_function(self, function: Function) -> "Module":
        """A module for the same launch, whose kernel is a function that this one calls."""
        inputs = tuple(ScalarInput(param.name, param.type) for param in function.params)
        return Module(function, inputs, self.rank, self.group, self.math, self.grid_limit)

    def with_body(self, body: Region) -> "Module":
        return self.with_kernel(Function(self.kernel.name, self.kernel.params, body))

    def functions(self) -> list[Function]:
        """Every function, with callees before their callers and the kernel last."""
        found: dict[Function, None] = {}

        def visit(function: Function) -> None:
            for op in walk(function.body):
                if op.code.attribute == "callee" and op.attr not in found:
                    visit(op.attr)
            found[function] = None

        visit(self.kernel)
        return list(found)

    def find(self, *codes: Opcode) -> list[Op]:
        return find(self.kernel.body, *codes)

    def operations(self) -> Iterator[Op]:
        """Every operation of the kernel, and of the functions that it calls."""
        return (op for function in self.functions() for op in walk(function.body))

    def relocate(self, move: Callable[[Location | None], Location | None]) -> None:
        """Change every location, in place."""
        for op in self.operations():
            op.location = move(op.location)
        if self.origin and self.origin.double:
            what, where = self.origin.double
            self.origin = self.origin._replace(double=(what, move(where)))

    def input_params(self) -> Iterator[tuple[Input, list[Var]]]:
        """Each input, with its parameters."""
        params = iter(self.kernel.params)
        for item in self.inputs:
            yield item, [next(params) for _ in item.param_types()]

    def arrays(self) -> dict[Value, ArrayParams]:
        """The array inputs in order, by their pointers."""
        return {
            pointer: ArrayParams(item, number, pointer, rest[: item.rank], rest[item.rank :])
            for number, (item, (pointer, *rest)) in enumerate(self.input_params())
            if isinstance(item, ArrayInput)
        }

    def scalars(self) -> dict[int, Var]:
        """The parameter of each scalar input, by its position among the inputs."""
        found = enumerate(self.input_params())
        return {k: param for k, (item, (param, *_)) in found if isinstance(item, ScalarInput)}


_CONSTANTS: dict[tuple[Type, object], Const] = {}


def const(type_: Type, value: Any) -> Const:
    """The constant of this type that is nearest to `value`; integers wrap."""
    key: object
    if type_.is_float:
        value = type_.round(float(value))
        key = (value.hex(), math.copysign(1, value))
    else:
        key = value = type_.wrap(int(value))
    found = _CONSTANTS.get((type_, key))
    return found or _CONSTANTS.setdefault((type_, key), Const(type_, value))


def i64(value: int) -> Const:
    return const(I64, value)


TRUE, FALSE = const(BOOL, 1), const(BOOL, 0)


def walk(region: Region) -> Iterator[Op]:
    """Every operation under a region, in program order."""
    stack = [iter(region)]
    while stack:
        for op in stack[-1]:
            yield op
            if op.regions:
                stack += map(iter, reversed(op.regions))
                break
        else:
            stack.pop()


def find(region: Region, *codes: Opcode) -> list[Op]:
    """The operations under a region that have one of these codes."""
    return [op for op in walk(region) if op.code in codes]


def types_of(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def cost_of(region: Region) -> int:
    """A region's cost, roughly in cycles, with each operation counted once."""
    return sum(op.code.cost for op in walk(region))


def made_by(value: Value, code: Opcode) -> Op | None:
    """`value` as an operation, if it is one with this code."""
    return value if isinstance(value, Op) and value.code is code else None


def receivers(op: Op) -> Sequence[Var]:
    """The variables that take the operands of a loop, `exit` or `continue`; others have none."""
    if op.code.attribute != "target":
        return op.params
    target: Op = op.attr
    return target.results if op.code is ops.EXIT else target.params


def handed_over(op: Op) -> list[tuple[Var, Value]]:
    """Each of an operation's `receivers`, with the operand that it takes."""
    return [*zip(receivers(op), op.operands, strict=False)]


def address_terms(pointer: Value) -> list[tuple[Value, Value]]:
    """The (index, stride) pairs of an `address`. Any other pointer has none."""
    operands = address.operands if (address := made_by(pointer, ops.ADDRESS)) else ()
    return [*zip(operands[1::2], operands[2::2], strict=True)]
