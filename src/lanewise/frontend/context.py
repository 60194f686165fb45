"""The state of one translation, and of one function within it."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

from lanewise.capture.guard_sets import GuardSet
from lanewise.capture.paths import Path
from lanewise.capture.syntax_trees import FunctionNode, SourceText
from lanewise.errors import CompileError
from lanewise.frontend.kinds import F64, Kind
from lanewise.frontend.rules import PYTHON, Foreign
from lanewise.frontend.scopes import Scope
from lanewise.frontend.values import Array, Number, Site, Static, Val
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, Function, Location, Message, Module, Op, Region, Value
from lanewise.language.semantics import semantics_of
from lanewise.support.diagnostics import columns, report

if TYPE_CHECKING:
    from lanewise.frontend.loops import Carried
    from lanewise.frontend.merging import Join

# Limits, each far above real use, that turn endless inlining or unrolling into an error.
MAX_CALL_DEPTH = 64
MAX_NESTING = 200
MAX_STEPS = 250_000  # expressions evaluated, and values passed to functions
MAX_OPERATIONS = 100_000  # once every call is inlined
RECURSION = "Recursion must end by a condition known at compile time; otherwise write a loop."


class Unreachable(Exception):
    """Control does not go on from here: there was a jump, or a check that always fails."""


class PendingWarning(NamedTuple):
    """A `KernelWarning` to give. One about a `kind` is dropped if the user names that kind."""

    text: str
    location: Location | None  # None in the library, until the user's call inherits it
    kind: Kind | None = None
    cause: Hashable = None  # those that share one give one warning
    step: int = 0  # how far the translation had come


class Definition:
    """A function's syntax, and the live function whose globals it sees."""

    def __init__(
        self,
        node: FunctionNode,
        source: SourceText,
        function: Static,
        enclosing: frozenset[str] = frozenset(),
    ) -> None:
        self.node, self.source, self.function = node, source, function
        self.enclosing = enclosing  # the variables of the kernel code that it is nested in
        self.name: str = getattr(node, "name", "<lambda>")
        self.scope = Scope(node)
        self.semantics = semantics_of(function.obj.__globals__)
        self.rules = function.rules if isinstance(function, Foreign) else PYTHON
        if self.semantics.library:  # messages call it what the user did
            self.name = re.sub(r"(?<=[^_])_(method)?$", "", self.name)
        self._locations: dict[ast.AST, Location] = {}

    def locate(self, node: Any) -> Location | None:
        """Locate a node. None in the library, whose operations are placed at the user's call."""
        if self.semantics.library:
            return None
        if node not in self._locations:
            text = self.source.lines[node.lineno - 1]
            end = node.end_col_offset if node.end_lineno == node.lineno else None
            span = columns(text, node.col_offset, end)
            where = Location(self.source.filename, self.name, node.lineno, *span, text)
            self._locations[node] = where
        return self._locations[node]


class Specialisation(NamedTuple):
    """A function, compiled for one signature. `result` is None if it never returns."""

    function: Function
    result: Val | None
    warnings: frozenset[PendingWarning]


class Snapshot(NamedTuple):
    """A private copy of part of an element, and the block that fills it."""

    pointer: Value
    block: Op
    site: Site | None = None


@dataclass
class Unit:
    """One kernel's translation."""

    module: Module
    guard_set: GuardSet
    parameters: tuple[str, ...]
    changing: frozenset[Path]  # captured numbers to take at run time
    group: tuple[int, ...] | None = None  # the option; the module gets it once it is used
    warp_size: int = 32
    reads_warp_size: bool = False
    uses_arrays: bool = False
    rank_is_open: bool = False  # so that the first call of an index function decides it
    guessed_axis: bool = False  # an axis was named while the rank was open
    imported: dict[Path, Val] = field(default_factory=dict)
    # The names that were read from a struct's class, which no attribute of an instance may hide.
    class_reads: dict[type, set[str]] = field(default_factory=dict)
    definitions: dict[Hashable, Definition] = field(default_factory=dict)
    # None while one is being translated.
    specialisations: dict[Hashable, Specialisation | None] = field(default_factory=dict)
    # What failed, and where it was called. Callers that try again would double the time each.
    failures: dict[Hashable, CompileError] = field(default_factory=dict)
    sizes: dict[Function, int] = field(default_factory=dict)  # operations, with calls inlined
    named_kinds: set[Kind] = field(default_factory=set)
    first_double: tuple[str, Location | None] | None = None  # what names an f64, and where
    steps: int = 0
    fixing: int = 0  # a `fixed_extents.Fixed`
    fixed_extents: dict[Value, Value] = field(default_factory=dict)  # parameters and constants
    # Where `lw.local` is given a shape that is not known at compile time.
    unsized_locals: set[Location | None] = field(default_factory=set)
    has_either: bool = False  # some value is a vector on one path and an array on another
    has_optionals: bool = False  # some value is None on only some paths
    objects: int = 0  # how many names have been given to lists and instances
    # Each jump so far, as a join and its count of edges before, so that a loop can undo a try.
    jumps: list[tuple["Join", int]] = field(default_factory=list)
    # The sites that give references and not copies. None until a store shows a need for some.
    references: frozenset[Site] | None = None
    snapshots: list[Snapshot] = field(default_factory=list)
    # By its first item, each long tuple that was read from a buffer, and the buffer's copy.
    buffers: dict[Value, tuple[list[Value], Array]] = field(default_factory=dict)
    # The operations on whole arrays that an argument's class could define, and where each is.
    array_uses: dict[str, Location | None] = field(default_factory=dict)


class LoopExits(NamedTuple):
    broken: "Join"
    again: "Join"


class Shadow(NamedTuple):
    """The variables of a comprehension's clause, and those of the function that they hide."""

    names: frozenset[str]
    hidden: dict[str, Val]

    def lifted(self, variables: dict[str, Val]) -> dict[str, Val]:
        return {n: value for n, value in variables.items() if n not in self.names} | self.hidden


class Frame:
    """One function's variables and insertion point."""

    def __init__(
        self,
        unit: Unit,
        definition: Definition,
        caller: "Frame | None",
        builder: Builder | None = None,
    ) -> None:
        self.unit, self.definition, self.caller = unit, definition, caller
        self.rules = definition.rules
        self.builder = builder or Builder()
        self.emit = self.builder.emit
        self.variables: dict[str, Val] = {}
        self.captured: dict[str, Val] = {}
        self.owners: dict[str, Frame] = {}  # the frame that each captured variable belongs to
        self.warnings: list[PendingWarning] = []
        self.loops: list[LoopExits] = []
        self.returns: Join | None = None
        # Takes the arguments of a call of the function itself, and jumps if that is a tail call.
        self.tail_call: Callable[[dict[str, Val]], None] | None = None
        # The types that each loop settled on, so that an outer loop's next try starts from them.
        self.loop_types: dict[Hashable, Carried] = {}
        # Which round of each unrolled loop this is, and which `yield` of each generator.
        self.rounds: tuple[Hashable, ...] = ()
        self.shadows: list[Shadow] = []
        self.copies = 1  # how many rounds the comprehensions that are being unrolled have in all
        self.picked: dict[Hashable, Val] = {}  # items at hand, by `tuples.pick_key`
        self.unroll = 0  # the length up to which loops over ranges are unrolled
        # In a generator: what takes each item, and the signatures of it and of those that run it.
        self.consumer: Callable[[Val, ast.AST], None] | None = None
        self.generators: tuple[Hashable, ...] = ()
        self.calls: int = caller.calls + 1 if caller else 0
        self.nesting: int = caller.nesting if caller else 0
        exact = definition.semantics.exact or unit.module.math == "exact"
        self.mode = None if exact else unit.module.math
        self.builder.location = definition.locate(definition.node)
        unit.uses_arrays |= definition.semantics.keeps_expressions

    def location(self) -> Location | None:
        """Return the current place in the user's code, with the chain of calls that led there."""
        here, outer = self.builder.location, self.caller.location() if self.caller else None
        return here._replace(caller=outer) if here else outer

    def bind(self, name: str, value: Val) -> None:
        """Set a variable. Joins hold on to the old variables, so those are never changed."""
        self.variables = {**self.variables, name: self.rules.bound(self, name, value)}

    def unbind(self, *names: str) -> None:
        self.variables = {n: value for n, value in self.variables.items() if n not in names}

    def variables_outside(self, clauses: int) -> dict[str, Val]:
        """Give the variables as they are within only so many clauses of comprehensions."""
        variables = self.variables
        for shadow in reversed(self.shadows[clauses:]):
            variables = shadow.lifted(variables)
        return variables

    def error(self, complaint: str, advice: str = "") -> CompileError:
        return CompileError(report(complaint, self.location(), advice))

    def note_kind(self, kind: Kind, what: str = "this") -> None:
        """Note a type that the user has named, or passed a value of."""
        unit = self.unit
        if not self.definition.semantics.names_types:
            return
        unit.named_kinds.add(kind)
        if kind is F64 and not unit.first_double:
            unit.first_double = what, self.location()

    def spend(self, steps: int, size: int) -> None:
        """Count work towards the limit, and check the size of the value that it made."""
        self.unit.steps += steps
        if self.unit.steps > MAX_STEPS or size > MAX_OPERATIONS:
            raise self.error(
                "this kernel is too large once its calls and its tuples are unrolled",
                "Loop over a range or an array, not over tuples or by recursion.",
            )

    def warn(
        self, text: str, at: Location | None, kind: Kind | None = None, cause: Hashable = None
    ) -> None:
        where = at or self.builder.location
        if where or (kind and not self.definition.semantics.exact):
            self.warnings.append(PendingWarning(text, where, kind, cause, self.unit.steps))

    def inherit_warnings(self, warnings: Iterable[PendingWarning]) -> None:
        """Take on the warnings of a function that is called here."""
        here = self.builder.location
        self.warnings += (w if w.location else w._replace(location=here) for w in warnings)

    def check(
        self, condition: Value, error: str, template: str, *values: Number, optional: bool = True
    ) -> None:
        """Raise the named exception at run time unless the condition holds."""
        if not (optional and self.definition.semantics.unchecked):
            classes = tuple(value.kind.name for value in values)
            message = Message(template, classes, error, optional)
            self.builder.check(condition, message, *(value.ir for value in values))

    def fail(self, error: str, text: str) -> NoReturn:
        self.check(FALSE, error, text.replace("{", "{{").replace("}", "}}"), optional=False)
        self.stop()

    def stop(self) -> NoReturn:
        self.builder.jump(ops.UNREACHABLE)
        raise Unreachable

    def _recursing(self) -> Definition | None:
        """Find a function of the user's that is in the chain of calls many times."""
        chain, frame = Counter[Definition](), cast(Frame | None, self)
        while frame:
            chain[frame.definition] += not frame.definition.semantics.library
            frame = frame.caller
        return next((function for function, count in chain.most_common(1) if count > 2), None)

    @contextmanager
    def arm(self, region: Region) -> Iterator[None]:
        """Translate into a region. Its variables do not outlive it, except through a `Join`."""
        if self.nesting >= MAX_NESTING:
            if repeated := self._recursing():
                raise self.error(f"{repeated.name} calls itself at run time", RECURSION)
            raise self.error(
                f"branches and loops nest more than {MAX_NESTING} deep",
                "Replace a long chain of `elif` with a table, or with `if`s that return.",
            )
        variables, location = self.variables, self.builder.location
        self.nesting += 1
        try:
            with self.builder.inside(region):
                yield
        except Unreachable:
            pass
        finally:
            self.nesting -= 1
            self.variables, self.builder.location = variables, location
