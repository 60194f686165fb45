"""Seeded programs in which lists and objects have several names, and generators run each other.

A program must log what Python does, or be refused because a name's object depends on the path.
"""

import random
import re

import lanewise as lw
from tests.frontend.heap.support import in_kernel, in_python
from tests.language.support import load

_HEADER = """
class Box:
    def __init__(self, value, items):
        self.value, self.items = value, items

    def add(self, x):
        self.value = (self.value + x) % 19
        if x % 2 and len(self.items) < 9:
            self.items.append(x)
        return self.value

    def __iter__(self):
        yield self.value
        yield from self.items
"""
_NAMES = {
    "int": ("m", "n"),
    "list": ("xs", "ys"),
    "box": ("p", "q"),
    "rows": ("t", "u"),
    "boxes": ("b",),
}
_FIRST = {
    "int": ("len(a)", "1"),
    "list": ("[]", "[1, m]", "[0] * (m % 4)", "[int(x) for x in a[:3]]"),
    "box": ("Box(m, [])", "Box(2, xs)"),
    "rows": ("[]", "[xs, [2]]", "[[k] for k in range(m % 3)]"),
    "boxes": ("[]", "[p, Box(1, [n])]"),
}
# Each field is filled in with a value of that kind. `_name` is a variable, and `same` the last one.
_VALUES = {
    "int": (
        "{small}",
        "({int} + {int_name} * {small}) % 17",
        "len({list})",
        "{box}.value",
        "{box}.add({int})",
        "sum({items}) % 13",
        "({list_name}.pop() if {same} else 0)",
        "({list_name}[{int_name} % len({same})] if {same} else 1)",
    ),
    "list": (
        "[{int}]",
        "{box}.items",
        "({list} if {test} else {list})",
        "({list} + {list})[:6]",
        "[x + 1 for x in {items} if x % 3][:6]",
    ),
    "box": ("Box({int}, {list})", "({box} if {test} else {box})"),
    "rows": ("[{list}, {list}]", "{rows_name}[::-1]"),
    "boxes": ("[{box}]",),
    "items": ("{list}", "{box}", "range({int_name} % 4)", "(x * 2 for x in {list_name})"),
    "test": ("{int} % 2", "{int_name} % 3 == 0", "{int_name} > {small}", "{small} in {items}"),
}
_SIMPLE = (
    "{int_name} = {int}",
    "log({int})",
    "{list_name} = {list}",
    "{box_name} = {box}",
    "{box}.add({int})",
    "{box}.value += 1",
    "{box}.items = {list}",
    "if len({list_name}) < 9: {same}.append({int})",
    "if len({list_name}) < 9: {same}.insert({int}, {small})",
    "if {list_name}: {same}[-1] = {small}",
    "del {list_name}[{small}:]",
    "xs, ys = ys, xs",
    "p, q = q, p",
)
_NESTED = (
    "{rows_name} = {rows}",
    "if len({rows_name}) < 5: {same}.append({list})",
    "if {rows_name}: xs = {same}[m % len({same})]",
    "if {rows_name}: {same}[n % len({same})][:0] = [{small}]",
    "if {rows_name}: ys = {same}.pop()",
    "if len(b) < 4: b.append({box})",
    "if b: p = b[n % len(b)]",
    "if b: b[-1].add({small})",
)
_PARAMETERS = "log, m, n, xs, ys, p, q"
_REFUSALS = re.compile("under another name|which its generator also reads")


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_nested = seed % 3 == 0
        self.helpers, self.generators, self.loops = [], [], 0

    def fill(self, template, depth):
        names = []

        def field(match):
            if match[1] == "same":
                return names[-1]
            if match[1].endswith("_name"):
                name = self.random.choice(_NAMES[match[1].removesuffix("_name")])
                names.extend([name] * (match[1] != "int_name"))
                return name
            return self.value(match[1], depth)

        return re.sub(r"\{(\w+)\}", field, template)

    def value(self, kind, depth):
        if kind == "small":
            return str(self.random.randrange(5))
        if kind in _NAMES and (depth <= 0 or self.random.random() < 0.5):
            return self.random.choice(_NAMES[kind])
        if kind == "items" and self.generators and self.random.random() < 0.5:
            return f"{self.random.choice(self.generators)}({_PARAMETERS})"
        return self.fill(self.random.choice(_VALUES[kind]), depth - 1)

    def block(self, count, depth, endings, is_main=False):
        lines = [line for _ in range(count) for line in self.statement(depth, endings, is_main)]
        return ["    " + line for line in lines]

    def statement(self, depth, endings, is_main):
        draw, choose = self.random.random(), self.random.choice

        def inner(*more):
            return self.block(self.random.randint(1, 2), depth - 1, (*endings, *more), is_main)

        if depth and draw < 0.15:
            otherwise = ["else:", *inner()] if draw < 0.07 else []
            return [self.fill("if {test}:", 1), *inner(), *otherwise]
        if depth and draw < 0.35:
            self.loops += 1
            source = choose(("enumerate({items})", "zip(range(5), {items})", "zip({items}, ys)"))
            head = self.fill(f"for i{self.loops}, n in {source}:", 2)
            limit = f"    if i{self.loops} > 4: break"
            otherwise = ["else:", *inner()] if draw < 0.19 else []
            return [head, limit, *inner("break", "continue"), *otherwise]
        if endings and draw < 0.5:
            return [self.fill(f"if {{test}}: {choose(endings)}", 1)]
        if self.helpers and draw < 0.6:
            return [f"{choose(('xs', 'ys', '_'))} = {choose(self.helpers)}({_PARAMETERS})"]
        is_nested = is_main and self.is_nested and draw < 0.85
        return [self.fill(choose(_NESTED if is_nested else _SIMPLE), 1)]

    def program(self):
        lines = [_HEADER]
        for k in range(self.random.randint(0, 2)):
            is_generator = self.random.random() < 0.6
            endings = ("return", "yield n", "yield m") if is_generator else ("return {list}",)
            last = self.random.choice(("yield {int}", "yield from {items}"))
            lines += [f"def f{k}({_PARAMETERS}):", *self.block(2, 1, endings)]
            lines.append(self.fill(f"    {last if is_generator else 'return {list}'}", 1))
            (self.generators if is_generator else self.helpers).append(f"f{k}")
        lines.append("def main(a, log):")
        kinds = [*_NAMES][: 5 if self.is_nested else 3]
        for kind in kinds:
            for name in _NAMES[kind]:
                first = "len(a)" if name == "m" else self.random.choice(_FIRST[kind])
                lines.append(f"    {name} = {first}")
        lines += self.block(self.random.randint(2, 4), 2, (), is_main=True)
        shown = [name for kind in kinds[1:] for name in _NAMES[kind]]
        for name in self.random.sample(shown, 3):
            is_flat = name in (*_NAMES["list"], *_NAMES["box"])
            lines.append(f"    log.all({name})" if is_flat else f"    for r in {name}: log.all(r)")
        return "\n".join([*lines, "    log(m, n)", ""])


def text_of(seed):
    return _Writer(seed).program()


def judge(seed, device="cpu", write=text_of):
    """Give "agrees", "refused" or "skipped" if Python fails. Raise if the kernel is wrong."""
    main = load(write(seed)).main
    try:
        expected = in_python(main)
    except (IndexError, ZeroDivisionError):
        return "skipped"
    try:
        assert in_kernel(main, device) == expected, f"seed {seed} gives other numbers"
    except lw.CompileError as error:
        if not _REFUSALS.search(str(error)):
            raise
        return "refused"
    return "agrees"
