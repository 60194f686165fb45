"""A small notation for the host code, in which every value, pointers too, is a 64-bit word.

The launcher is compiled without optimisation, so it is written in forms that are quick as they are.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

from lanewise.backends.cpu.storage import stack_probes
from lanewise.backends.llvm.writer import Writer

Operand: TypeAlias = "Word | int"


def _text(operand: Operand) -> str:
    return operand.name if isinstance(operand, Word) else str(int(operand))


class Word:
    """Comparisons give 0 or 1. `word[k]` is the k-th word at that address."""

    def __init__(self, writer: Writer, name: str, flag: str = "") -> None:
        """`flag` is the i1 that it was widened from."""
        self.writer, self.name, self.flag = writer, name, flag

    def new(self, instruction: str) -> "Word":
        return Word(self.writer, self.writer.value(instruction))

    def binary(self, opcode: str, other: Operand) -> "Word":
        return self.new(f"{opcode} i64 {self.name}, {_text(other)}")

    def compare(self, predicate: str, other: Operand) -> "Word":
        flag = self.binary(f"icmp {predicate}", other).name
        return Word(self.writer, self.writer.value(f"zext i1 {flag} to i64"), flag)

    def __add__(self, other: Operand) -> "Word":
        return self.binary("add", other)

    def __sub__(self, other: Operand) -> "Word":
        return self.binary("sub", other)

    def __mul__(self, other: Operand) -> "Word":
        return self.binary("mul", other)

    def __floordiv__(self, other: Operand) -> "Word":
        return self.binary("udiv", other)

    def __and__(self, other: Operand) -> "Word":
        return self.binary("and", other)

    def __or__(self, other: Operand) -> "Word":
        return self.binary("or", other)

    def __lt__(self, other: Operand) -> "Word":
        return self.compare("slt", other)

    def __gt__(self, other: Operand) -> "Word":
        return self.compare("sgt", other)

    def equals(self, other: Operand) -> "Word":
        return self.compare("eq", other)

    def differs(self, other: Operand) -> "Word":
        return self.compare("ne", other)

    @property
    def truth(self) -> str:
        return self.flag or self.binary("icmp ne", 0).name

    def choose(self, yes: Operand, no: Operand) -> "Word":
        return self.new(f"select i1 {self.truth}, i64 {_text(yes)}, i64 {_text(no)}")

    def at_most(self, other: Operand) -> "Word":
        return (self < other).choose(self, other)

    def at_least(self, other: Operand) -> "Word":
        return (self > other).choose(self, other)

    def __abs__(self) -> "Word":
        return self.at_least(self * -1)

    def as_single(self) -> "Word":
        """From a double's bits to those of the nearest f32."""
        double = self.new(f"bitcast i64 {self.name} to double")
        single = self.new(f"fptrunc double {double.name} to float")
        return self.new(f"zext i32 {self.new(f'bitcast float {single.name} to i32').name} to i64")

    def offset(self, index: Operand) -> "Word":
        return self + index * 8

    def pointer(self, index: Operand = 0) -> str:
        return self.writer.word(self.new(f"inttoptr i64 {self.name} to ptr").name, _text(index))

    def __getitem__(self, index: Operand) -> "Word":
        return self.new(f"load i64, ptr {self.pointer(index)}")

    def __setitem__(self, index: Operand, value: Operand) -> None:
        self.writer.store("i64", _text(value), self.pointer(index))

    def load_int(self, index: Operand) -> "Word":
        """The C `int` at the start of a word."""
        return self.new(f"sext i32 {self.writer.load('i32', self.pointer(index))} to i64")

    def load_shared(self, index: Operand) -> "Word":
        return self.new(f"load atomic i64, ptr {self.pointer(index)} seq_cst, align 8")

    def update(self, index: Operand, operation: str, value: Operand) -> "Word":
        """An atomic `xchg`, `add` or `and`, which gives the old value."""
        return self.new(
            f"atomicrmw {operation} ptr {self.pointer(index)}, i64 {_text(value)} seq_cst"
        )

    def replace(self, index: Operand, old: Operand, new: Operand) -> "Word":
        """Compare and exchange; 1 if it succeeded."""
        pair = self.new(
            f"cmpxchg ptr {self.pointer(index)}, i64 {_text(old)}, i64 {_text(new)} seq_cst seq_cst"
        )
        return self.new(
            f"zext i1 {self.new(f'extractvalue {{i64, i1}} {pair.name}, 1').name} to i64"
        )


class Variable:
    def __init__(self, writer: Writer, first: Operand) -> None:
        self.writer, self.slot = writer, writer.slot("i64")
        self.set(first)

    def get(self) -> Word:
        return Word(self.writer, self.writer.load("i64", self.slot))

    def set(self, value: Operand) -> None:
        self.writer.store("i64", _text(value), self.slot)


class Program:
    def __init__(self, triple: str) -> None:
        self.writer = Writer()
        self.is_windows, self.is_x86 = "windows" in triple, triple.startswith("x86_64")
        self.long = "i32" if self.is_windows else "i64"  # C's `long`
        # Windows grows a stack only a page at a time. Elsewhere such small frames are safe.
        self._attributes = f"nounwind {stack_probes(triple)}" if self.is_windows else "nounwind"

    @contextmanager
    def function(self, name: str, count: int, *, exported: bool = False) -> Iterator[list[Word]]:
        """Define a function of so many words, which returns a word: 0 unless it says otherwise."""
        parameters = [Word(self.writer, f"%p{k}") for k in range(count)]
        yield parameters
        self.writer.do("ret i64 0")
        listed = ", ".join(f"i64 {p.name}" for p in parameters)
        self.writer.finish(
            f"@{name}", f"{'' if exported else 'internal '}i64 @{name}({listed}) {self._attributes}"
        )

    def word(self, instruction: str) -> Word:
        return Word(self.writer, self.writer.value(instruction))

    def address_of(self, name: str) -> Word:
        return self.word(f"ptrtoint ptr @{name} to i64")

    def call(self, function: "str | Word", *arguments: Operand, returns: str = "i64") -> Word:
        """`returns` is the C result: "i64" (or a pointer), "i32", "double" (as bits) or "void"."""
        name = f"@{function}" if isinstance(function, str) else function.pointer()
        result = self.writer.call(returns, name, *(("i64", _text(a)) for a in arguments))
        if returns in ("i32", "double"):
            return self.word(
                f"{'sext' if returns == 'i32' else 'bitcast'} {returns} {result} to i64"
            )
        return Word(self.writer, result or "0")

    def give(self, value: Operand = 0) -> None:
        self.writer.do(f"ret i64 {_text(value)}")
        self.writer.place(self.writer.fresh("dead"))

    def give_if(self, condition: Word, value: Operand = 0) -> None:
        with self.when(condition):
            self.give(value)

    def when(self, condition: Word) -> AbstractContextManager[None]:
        return self.writer.when(condition.truth)

    def loop(self) -> AbstractContextManager[str]:
        return self.writer.loop()

    def leave_if(self, condition: Word, label: str) -> None:
        self.writer.goto_if(condition.truth, label)

    @contextmanager
    def count(self, start: Operand, stop: Operand) -> Iterator[Word]:
        with self.writer.count(_text(start), _text(stop)) as counter:
            yield Word(self.writer, counter)

    def variable(self, first: Operand = 0) -> Variable:
        return Variable(self.writer, first)

    def words(self, count: Operand) -> Word:
        """Room on the stack, until the function returns."""
        if isinstance(count, Word):
            room = self.writer.value(f"alloca i64, i64 {count.name}")
        else:
            room = self.writer.slot(f"[{int(count)} x i64]", 64)
        return self.word(f"ptrtoint ptr {room} to i64")

    def pause(self) -> None:
        """Tell the processor that this loop is only waiting."""
        if self.is_x86:
            self.writer.call("void", "@llvm.x86.sse2.pause")
        else:
            self.writer.call("void", "@llvm.aarch64.hint", ("i32", "1"))
