"""Writes the text of LLVM functions. Mutable state lives in slots, which LLVM makes into phis."""

from collections.abc import Iterator
from contextlib import contextmanager

RARELY = ', !prof !{!"branch_weights", i32 1, i32 1000000}'


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._slots: list[str] = []
        self._top: dict[str, str] = {}  # declarations, data and finished functions, by name
        self._count = 0
        self.loop_options: list[str] = []  # for every loop

    def fresh(self, hint: str = "v") -> str:
        self._count += 1
        return f"%{hint}{self._count}"

    def value(self, instruction: str) -> str:
        name = self.fresh()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def slot(self, type_: str, align: int = 0) -> str:
        name = self.fresh("slot")
        self._slots.append(f"  {name} = alloca {type_}" + (f", align {align}" if align else ""))
        return name

    def at_entry(self, instruction: str) -> None:
        self._slots.append(f"  {instruction}")

    def load(self, type_: str, slot: str) -> str:
        return self.value(f"load {type_}, ptr {slot}")

    def store(self, type_: str, value: str, slot: str) -> None:
        self.do(f"store {type_} {value}, ptr {slot}")

    def offset(self, base: str, index: int | str, unit: str = "i8") -> str:
        """The address of an item, by default a byte."""
        return self.value(f"getelementptr {unit}, ptr {base}, i64 {index}")

    def word(self, base: str, index: int | str) -> str:
        return self.offset(base, index, "i64")

    def i64(self, opcode: str, a: int | str, b: int | str) -> str:
        """Write arithmetic or a comparison on 64-bit scalars."""
        return self.value(f"{opcode} i64 {a}, {b}")

    def negate(self, flag: str) -> str:
        return self.value(f"xor i1 {flag}, true")

    def place(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")

    def goto(self, label: str, hint: str = "") -> None:
        """Jump to a label. What is written next is unreachable, until a label is placed."""
        self.do(f"br label {label}{hint}")
        self.place(self.fresh("dead"))

    def enter(self, label: str) -> None:
        """Fall through into a label."""
        self.do(f"br label {label}")
        self.place(label)

    def goto_if(self, condition: str, label: str, hint: str = "") -> None:
        onward = self.fresh("on")
        self.do(f"br i1 {condition}, label {label}, label {onward}{hint}")
        self.place(onward)

    def goto_unless(self, condition: str, label: str, hint: str = "") -> None:
        onward = self.fresh("on")
        self.do(f"br i1 {condition}, label {onward}, label {label}{hint}")
        self.place(onward)

    @contextmanager
    def when(self, condition: str, hint: str = "") -> Iterator[None]:
        then, after = self.fresh("then"), self.fresh("after")
        self.do(f"br i1 {condition}, label {then}, label {after}{hint}")
        self.place(then)
        yield
        self.enter(after)

    def distinct(self, *items: str) -> str:
        """Define metadata that equals no other, with itself and then these as its items."""
        node = self.fresh("").replace("%", "!")
        return self.data(node, f"distinct !{{{', '.join([node, *items])}}}")

    def loop_hint(self, own: str) -> str:
        """What gives a loop its options, after its jump back. It may have none of its own."""
        items = [f"!{{{option}}}" for option in (own, *self.loop_options) if option]
        return f", !llvm.loop {self.distinct(*items)}" if items else ""

    @contextmanager
    def loop(self, align: int = 0) -> Iterator[str]:
        """Repeat until the body jumps to the label that this gives. `align` is for its code."""
        head, after = self.fresh("loop"), self.fresh("after")
        hint = self.loop_hint(f'!"llvm.loop.align", i32 {align}' if align else "")
        self.enter(head)
        yield after
        self.do(f"br label {head}{hint}")
        self.place(after)

    @contextmanager
    def count(self, start: int | str, stop: int | str, step: int | str = 1) -> Iterator[str]:
        counter = self.slot("i64")
        self.store("i64", str(start), counter)
        with self.loop() as after:
            now = self.load("i64", counter)
            self.goto_unless(self.i64("icmp slt", now, stop), after)
            self.store("i64", self.i64("add nsw", now, step), counter)
            yield now

    def declare(self, result: str, name: str, *parameters: str) -> None:
        if name not in self._top:
            self._top[name] = f"declare {result} {name}({', '.join(parameters)})"

    def call(self, result: str, name: str, *arguments: tuple[str, str], flags: str = "") -> str:
        """Call a function, declaring it unless it is defined here. Arguments are (type, value)."""
        if name.startswith("@"):
            self.declare(result, name, *(type_.removesuffix(" align 1") for type_, _ in arguments))
        text = f"call {flags}{result} {name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.value(text)
        self.do(text)
        return ""

    def data(self, name: str, definition: str) -> str:
        self._top[name] = f"{name} = {definition}"
        return name

    def define(self, name: str, text: str) -> None:
        """Add a function that is already written."""
        self._top[name] = text

    def finish(self, name: str, header: str) -> None:
        """End the function that has been written, whose last block is already terminated."""
        lines = f"define {header} {{", "entry:", *self._slots, *self.lines, "}"
        self._top[name] = "\n".join(lines)
        self.lines, self._slots = [], []

    def text(self) -> str:
        return "\n".join(self._top.values()) + "\n"
