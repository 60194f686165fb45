"""Moves stretches of a kernel with very many loops into functions of their own.

For each loop that LLVM rotates, unrolls or vectorises, it walks the outermost loop or the whole
function, and its register allocator is no better. So its time is linear only for small functions.

A part is a run of whole operations of one region, so control enters it only at the top. It takes
what it reads as parameters, leaves in slots what is read later, and returns the number of the label
that it leaves for. The writer makes no phis, so moving a block changes nothing else.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lanewise.backends.cpu import llvm
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op

# Parts may run a seventh slower. With 200 loops they halve LLVM's time; with 800 it is a sixth.
MANY_LOOPS = 256
# A part has at least so many, which makes its call cheap beside its work.
PART_LOOPS = 16

_BEGIN, _END = "; begin part", "; end part"
_NAME = re.compile(r"%[\w.]+")
_VARIABLE = re.compile(r"  (%\w+) = alloca [^[,]*(, align \d+)?")
_ACCESS = re.compile(r"  (?:%\w+ = load|store) .*, ptr (%\w+)(?:, align \d+)?")


class Parts:
    """Marks the parts in a function as it is written."""

    def __init__(self, module: Module, writer: Writer) -> None:
        self._lines, self._is_wanted = writer.lines, len(module.find(ops.LOOP)) > MANY_LOOPS
        self._loops = 0  # that are written, and in no part yet

    def marking(self, region: Iterable[Op]) -> Iterator[Op]:
        """Give each operation to be written, and end a part wherever there are enough loops."""
        start, before = len(self._lines), self._loops
        for op in region:
            yield op
            self._loops += op.code is ops.LOOP
            if self._is_wanted and self._loops - before >= PART_LOOPS:
                self._lines.insert(start, _BEGIN)
                self._lines.append(_END)
                start, self._loops = len(self._lines), before


class _Function:
    """The kernel's entry, or a part."""

    def __init__(self, name: str, caller: "_Function | None") -> None:
        self.name = name
        self.path: tuple[_Function, ...] = (*(caller.path if caller else ()), self)
        self.body: list[str | _Function] = []
        self.slots: list[str] = []
        self.inputs: list[str] = []
        self.outputs: list[str] = []  # the values, of its own or of its parts, that it hands up
        self.exits: list[str] = []


def _depth_shared(functions: Iterable[_Function]) -> int:
    """How many functions are around all of these, where each is around itself."""
    return sum(len({*level}) == 1 for level in zip(*(f.path for f in functions), strict=False))


def outline(text: str, entry: str, attributes: str) -> str:
    """Make a function of each part that is marked in `entry`, which must end the text."""
    return _Outliner(text, entry).write(attributes) if _BEGIN in text else text


class _Outliner:
    def __init__(self, text: str, entry: str) -> None:
        self.before, found, rest = text.partition(f"define void {entry}(")
        self.header, _, *lines, _ = (found + rest).splitlines()
        self.functions = [root := _Function(entry, None)]
        self.homes = dict.fromkeys(_NAME.findall(self.header), root)
        self.users: dict[str, dict[_Function, None]] = defaultdict(dict)
        self.labels: set[str] = set()
        self.variables: dict[str, str] = {}  # the slots that are only loaded and stored
        self.blocks: dict[str, str] = {}  # the one that defines each value
        self._read(lines)
        crossing = [name for name in self.users if self._connect(name)]
        places = {name: self.blocks.get(name, "") for name in crossing if name not in self.labels}
        self.types = llvm.types_of(text, entry, places)

    def _read(self, lines: list[str]) -> None:
        function, block, escaped = self.functions[0], "entry", set[str]()
        for line in lines:
            if line == _BEGIN:
                self.functions.append(part := _Function(f"@part{len(self.functions)}", function))
                function.body.append(part)
                function = part
            elif line == _END:
                function = function.path[-2]
            else:
                names = _NAME.findall(line)
                if not line.startswith(" "):
                    block = line[:-1]
                    self.labels.add(f"%{block}")
                    self.homes[f"%{block}"] = function
                elif line.startswith("  %"):
                    defined = names.pop(0)
                    self.homes[defined], self.blocks[defined] = function, block
                    if block == "entry" and _VARIABLE.fullmatch(line):
                        self.variables[defined] = line
                        continue
                function.body.append(line)
                for name in names:
                    self.users[name][function] = None
                escaped.update(names[:-1] if _ACCESS.fullmatch(line) else names)
        for name in [name for name in self.variables if name in escaped]:
            self.functions[0].slots.append(self.variables.pop(name))

    def _connect(self, name: str) -> bool:
        """Carry a name to the functions that use it, and say whether any but its own does."""
        users = [*self.users[name]]
        if name in self.variables:  # none keeps a value from one call of a part to the next
            self.homes[name] = users[0].path[_depth_shared(users) - 1]
            self.homes[name].slots.append(self.variables[name])
        home = self.homes[name]
        if users == [home]:
            return False
        for function in home.path[_depth_shared([home, *users]) :]:
            function.outputs.append(name)
        for function in {*(f for user in users for f in user.path)}.difference(home.path):
            (function.exits if name in self.labels else function.inputs).append(name)
        return True

    def write(self, attributes: str) -> str:
        root, *parts = self.functions
        lines = [self.header, *self._body(root), "}"]
        for part in parts:
            lines.append(
                f"define internal i32 {part.name}({self._arguments(part)}) noinline {attributes} {{"
            )
            lines += [*self._body(part), "  ret i32 0"]
            for number, label in enumerate(part.exits, 1):
                lines += [f"{label[1:]}:", f"  ret i32 {number}"]
            lines.append("}")
        return self.before + "\n".join(lines) + "\n"

    def _arguments(self, part: _Function) -> str:
        """The list for both the definition and the call, since a value keeps its name."""
        inputs = (f"{self.types[n]}{' noalias' * (n in self.variables)} {n}" for n in part.inputs)
        return ", ".join([*inputs, *(f"ptr noalias {name}.out" for name in part.outputs)])

    def _body(self, function: _Function) -> list[str]:
        slots, lines, outputs = [*function.slots], [], {*function.outputs}
        for item in function.body:
            if isinstance(item, _Function):
                kept = (name for name in item.outputs if name not in outputs)
                slots += (f"  {name}.out = alloca {self.types[name]}" for name in kept)
                lines += self._call(item)
                continue
            lines.append(item)
            if outputs and (name := item[2:].partition(" = ")[0]) in outputs:
                lines.append(f"  store {self.types[name]} {name}, ptr {name}.out")
        return ["entry:", *slots, *lines]

    def _call(self, part: _Function) -> list[str]:
        name = part.name[1:]
        cases = (f"i32 {number}, label {label}" for number, label in enumerate(part.exits, 1))
        return [
            f"  %{name} = call i32 {part.name}({self._arguments(part)})",
            *(f"  {value} = load {self.types[value]}, ptr {value}.out" for value in part.outputs),
            f"  switch i32 %{name}, label %{name}.done [{' '.join(cases)}]",
            f"{name}.done:",
        ]
