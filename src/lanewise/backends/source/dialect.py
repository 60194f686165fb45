"""What one language of the C family spells differently from the others.

A dialect is tables of templates. Their keys also tell the passes which functions and collectives
are native.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import Entry
from lanewise.ir import ops, types
from lanewise.ir.types import Type
from lanewise.passes.context import Abilities


class Word(NamedTuple):
    """A parameter of the kernel. `type` is as the dialect spells it."""

    name: str
    type: str
    is_pointer: bool


# An entry point: the lines before its opening brace, and its first statements.
Heading = tuple[list[str], list[str]]


@dataclass(frozen=True)
class Dialect:
    """The tables of one language. An intrinsic is a `str.format` template of its operands.

    Its key is the operation's name, any attribute, the operand's type, a conversion's result, and
    a math mode if it serves in that one only. An atomic's first operand is a byte pointer, and
    `{space}` is that pointer's qualifier. A template or a helper may call any helper by its name.
    """

    preamble: Sequence[str]
    heading: Callable[[Sequence[Word], Entry, GpuTarget], Heading]
    long: str  # the signed integer of 64 bits
    function: str  # what a function's definition begins with
    spaces: Mapping[Type, str]  # the qualifier of a pointer into each, with a space after it
    storage: Mapping[Type, str]  # declares {size} bytes called {name}; a table has {type} items
    intrinsics: Mapping[str, str]
    helpers: Mapping[str, str] = field(default_factory=dict)
    static_shared: int = Abilities.static_shared
    flushing_adds: bool = False
    in_order: str = ""  # the line before a loop whose float sums the vendor must not regroup

    def abilities(self) -> Abilities:
        keys = [key.split() for key in self.intrinsics]
        functions = {
            mode: frozenset(
                (key[1], types.BY_NAME[key[2]])
                for key in keys
                if key[0] == "math" and key[3:] in ([], [mode])
            )
            for mode in ("fused", "fast")
        }
        collectives = frozenset(
            (ops.BY_NAME[key[0]], key[1], types.BY_NAME[key[2]])
            for key in keys
            if key[0] in ("warp_reduce", "warp_scan")
        )
        votes = "barrier_any bool" in self.intrinsics
        return Abilities(functions, collectives, votes, self.static_shared, self.flushing_adds)


def each(template: Mapping[str, str], **choices: Sequence[str]) -> dict[str, str]:
    """Entries with `<NAME>` replaced, in keys and values alike, by each of its choices in turn."""
    found = dict(template)
    for name, options in choices.items():
        found = {
            key.replace(f"<{name}>", option): value.replace(f"<{name}>", option)
            for key, value in found.items()
            for option in options
        }
    return found


def struct_of(words: Sequence[Word], *, offsets: bool) -> list[str]:
    """The definition of the flat struct of arguments."""
    fields = [f"    {'i64' if offsets and w.is_pointer else w.type} {w.name};" for w in words]
    return ["struct Arguments {", *fields, "};", ""]
