"""The hooks by which a function that was written for another compiler keeps its meaning there.

Each is called where the frontend reads the function's own syntax. What the frontend and the library
then do for it, such as the loop of an array expression, always has Python's and NumPy's meaning.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from lanewise.frontend import kinds
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import Array, Handle, Slice, Static, Val
from lanewise.ir.nodes import Value

if TYPE_CHECKING:
    from lanewise.frontend.context import Frame


class Rules:
    """Python's rules, which change nothing. A hook that gives None leaves its work undone."""

    def body(self, frame: "Frame") -> Val | None:
        """Translate the frame's function, and give its result."""
        return None

    def evaluate(self, frame: "Frame", node: ast.expr, handler: Callable[..., Val]) -> Val:
        """Evaluate an expression, which `handler(frame, node)` would do."""
        return handler(frame, node)

    def test(self, frame: "Frame", node: ast.expr, holds: Value) -> Value:
        """Give the condition of an `if`. A constant drops the other branch unread."""
        return holds

    def operate(self, frame: "Frame", name: str, *operands: Val) -> Val | None:
        """Apply an operator or a comparison, by its name in `operator_table`."""
        return None

    def update(self, frame: "Frame", name: str, target: Val, operand: Val) -> Val | None:
        """Apply an operator in place, and give the target's new value."""
        return None

    def call(
        self, frame: "Frame", callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
    ) -> Val | None:
        return None

    def key(self, frame: "Frame", value: Val) -> Val | None:
        """Prepare an index, or a bound of a slice."""
        return None

    def subscript(self, frame: "Frame", container: Static, key: Val) -> Val | None:
        """Index an object that is known at compile time, and that Python does not index."""
        return None

    def slice_bounds(self, frame: "Frame", key: Slice) -> Sequence[Val]:
        """Give a slice's `start`, `stop` and `step`."""
        return key.parts

    def bound(self, frame: "Frame", name: str, value: Val) -> Val:
        """Convert what is assigned to a variable."""
        return value

    def promote(self, a: Kind, b: Kind) -> Kind | None:
        """Find the type that two take where paths meet, if there is one."""
        return kinds.promote(a, b)

    def stored(self, frame: "Frame", target: Array, value: Val) -> Val:
        """Convert what is assigned to an array, or to a part of one."""
        return value

    def list_item(self, frame: "Frame", xs: Handle, value: Val) -> Val:
        """Convert what is assigned to an item of a list."""
        return value

    def unsupported(self, frame: "Frame", node: ast.stmt) -> None:
        """Refuse a statement that kernels lack, if there is a better reason than that."""


PYTHON = Rules()


class Foreign(Static):
    """A Python function with other rules. It is translated apart from that function itself."""

    __slots__ = ("rules",)

    def __init__(self, function: Static, rules: Rules) -> None:
        super().__init__(function.obj, function.path)
        self.rules = rules

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Foreign) and (self.obj, self.rules) == (other.obj, other.rules)

    def __hash__(self) -> int:
        return hash((self.obj, self.rules))
