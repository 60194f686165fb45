"""Random programs over Python's object model.

A program defines classes with random options and overrides, and instances of them. It has a pool of
expressions over those, and statements that change them between launches. A later edition of a
program differs in a few options and in no line number, as after an edit, so cached code matches it
unless their guards tell them apart.
"""

import random
from dataclasses import dataclass, field

HEADER = """\
import abc, collections, dataclasses, enum, fractions, functools, numbers, operator, types, typing
import numpy as np
import lanewise as lw
def hook(**methods):
    def install(cls):
        for name, method in methods.items():
            setattr(cls, name, method)
        return cls
    return install
"""
# In an expression, `n` is an int, `x` an i64, `y` a float and `s` an f32, all known at run time.
NUMBERS = ("n", "x", "y", "s", "0", "1", "2", "3", "1.5", "0.1")
PLAIN = ("None", "'a'", "''", "()", "(n, 1)", "(1, 2)", "range(n)", "range(0, n, 2)", "range(1)")
COMPARISONS = ("==", "!=", "==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "|", "&", "^")
ATTRIBUTES = ("a", "b", "c", "value", "scale", "double", "__secret")
# Each special method, with bodies over `{v}`, which is a number that `self` holds.
OVERRIDES = {
    "__bool__(self)": ("False", "bool({v} > 1)"),
    "__len__(self)": ("0", "2"),
    "__eq__(self, other)": ("True", "False", "NotImplemented", "{v} > 1"),
    "__ne__(self, other)": ("True", "{v} > 1"),
    "__lt__(self, other)": ("True", "NotImplemented", "{v} > 1"),
    "__gt__(self, other)": ("False", "{v} < 2"),
    "__add__(self, other)": ("{v} * 7", "NotImplemented"),
    "__radd__(self, other)": ("{v} * 11",),
    "__iadd__(self, other)": ("{v} * 13",),
    "__ror__(self, other)": ("{v} * 5",),
    "__neg__(self)": ("{v} + 20",),
    "__int__(self)": ("17",),
    "__contains__(self, item)": ("{v} > 1",),
    "__iter__(self)": ("iter(({v}, 8, 9))",),
    "__getitem__(self, k)": ("({v}, 40)[k]",),
    "__call__(self, k)": ("{v} + k",),
}


@dataclass
class Family:
    """A class, and the expressions that give its instances or their relatives."""

    name: str
    values: list[str]


@dataclass
class Program:
    seed: int
    text: str = HEADER
    families: list[Family] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)  # globals that the kernel is passed too
    changes: list[str] = field(default_factory=list)


class Maker:
    """`shape` decides what every edition shares, and `option` what an edit may change."""

    def __init__(self, seed, edition):
        self.program, self.edition = Program(seed), edition
        self.shape = random.Random(seed)

    def option(self, *choices):
        first, other = self.shape.choice(choices), self.shape.choice(choices)
        return other if self.shape.randrange(1, 12) <= self.edition else first

    def add(self, *lines):
        self.program.text += "".join(f"{line}\n" for line in lines)

    def methods(self, name, held, *, without=()):
        """The body of a class, and the changes that can be made to it later."""
        pick = self.shape
        lines = ["    pass"]
        heads = [head for head in OVERRIDES if not head.startswith(without)]
        for head in pick.sample(heads, pick.choice((0, 0, 1, 2, 4))):
            body = self.option(*OVERRIDES[head]).format(v=held)
            lines.append(f"    def {head}: return {body}")
        extras = (
            f"    @property\n    def double(self): return {held} * {self.option(2, 3)}",
            f"    def method(self, k): return self.__secret(k) + {held}\n"
            f"    def __secret(self, __k): return __k * {self.option(2, 5)}",
            "    @classmethod\n    def made(cls): return len(cls.__name__)",
            f"    @{self.option('staticmethod', 'classmethod')}\n    def count(*a): return len(a)",
        )
        lines += [extra for extra in extras if pick.random() < 0.6]
        for head in pick.sample(heads, 2):
            method, _, parameters = head[:-1].partition("(")
            body = pick.choice(OVERRIDES[head]).format(v=held)
            swap = f"if 'spare' in vars({name}): del {name}.spare\n"
            self.program.changes.append(f"{swap}{name}.{method} = lambda {parameters}: {body}")
        self.program.changes.append(f"{name}.scale = {pick.randrange(5, 9)}")
        return [*lines, f"{name}.spare = 0", f"{name}.scale = {self.option(4, 4, 6)}"]

    def family(self, name, values, captured):
        """`captured` makes instances, which become globals; a change rebinds one."""
        names = [f"{name.lower()}_{k}" for k in range(len(captured))]
        self.add(*(f"{n} = {made}" for n, made in zip(names, captured, strict=True)))
        self.program.changes.append(f"{names[0]} = {self.shape.choice(captured)}")
        self.program.families.append(Family(name, [*values, *names]))
        return names

    def enumeration(self, name):
        bases, values = self.shape.choice(
            (
                ("enum.Enum", (0, 1, 3)),
                ("enum.Enum", ("'a'", "''", 1.5)),
                ("enum.IntEnum", (0, 1, 2)),
                ("enum.StrEnum", ("'a'", "''", "'b'")),
                ("str, enum.Enum", ("'b'", "'a'", "''")),
                ("float, enum.Enum", (0.0, 0.1, 3.0)),
                ("tuple, enum.Enum", ("((),)", "((1, 2),)", "((2, 1),)")),
            )
        )
        self.add(f"class {name}({bases}):")
        self.add(*(f"    {k} = {v}" for k, v in zip("ABC", values, strict=True)))
        if self.shape.random() < 0.3:
            self.add(f"    def __init__(self, *_): self.scale = {self.option(1, 2)}")
        if self.shape.random() < 0.3:
            self.add(
                "    @classmethod", f"    def _missing_(cls, v): return cls.{self.option(*'AB')}"
            )
        if self.shape.random() < 0.15:
            self.add("    @property", "    def value(self): return 77")
        self.add("    def rank(self): return 2 if self is type(self).B else 1")
        self.add(*self.methods(name, "self.rank()", without=("__eq__",) * ("tuple" in bases)))
        chosen = [f"({name}.A, {name}.B, {name}.C, {name}.B)[n]", f"{name}(n)", f"{name}('a')"]
        members = [f"{name}.{k}" for k in "ABC"]
        self.program.arguments += self.family(name, [*members, *chosen], members[1:])[:1]

    def flag(self, name):
        boundary = self.option(
            "", "", *(f", boundary=enum.{b}" for b in ("KEEP", "CONFORM", "STRICT"))
        )
        self.add(f"class {name}(enum.{self.shape.choice(('Flag', 'IntFlag'))}{boundary}):")
        self.add("    A = 1", f"    B = {self.option(2, 4)}", f"    C = {self.option(3, 5, 8)}")
        self.add(*self.methods(name, "self._value_", without=("__eq__", "__iter__")))
        values = [f"{name}.A", f"{name}(n)", f"{name}(n * 5)", f"(~{name}(n))", f"(~{name}.B)"]
        self.family(name, [*values, f"({name}.A | {name}.B)"], [f"{name}(0)", f"{name}.C"])

    def dataclass(self, name):
        pick, option = self.shape, self.option
        frozen = pick.random() < 0.75
        options = option("", "", ", eq=False", ", order=True", ", kw_only=True")
        is_struct = frozen and pick.random() < 0.3
        self.add("@lw.struct" if is_struct else f"@dataclasses.dataclass(frozen={frozen}{options})")
        self.add(f"class {name}Base:", f"    a: {option('int', 'float')}")
        if pick.random() < 0.3:
            self.add("    seed: dataclasses.InitVar[int] = 7")
        for item in "bc":
            flags = option("", "", ", compare=False", ", kw_only=True", ", init=False")
            default = option("default=1", "default=2", "default_factory=lambda: 3")
            self.add(f"    {item}: int = dataclasses.field({default}{flags})")
        if pick.random() < 0.2:
            self.add("    def __post_init__(self, *_): object.__setattr__(self, 'scale', self.b)")
        self.add("    @classmethod", "    def named(cls): return len(cls.__name__)")
        self.add(*self.methods(f"{name}Base", "self.a"))
        options = option("", ", eq=False", ", init=False", ", order=True")
        decorator = option("", f"@dataclasses.dataclass(frozen={frozen}{options})")
        self.add(decorator, f"class {name}({name}Base):", f"    {option('c: int = 9', 'pass')}")
        self.add("    @classmethod", "    def named(cls): return super().named() + 100")
        self.add(*self.methods(name, "self.b"))
        calls = ("(n)", "(a=n)", "(n, 2)", "(a=1, b=n)", "(1, n, 2)", "(a=n, c=1)")
        made = [f"{name}{base}{call}" for base in ("", "Base") for call in pick.sample(calls, 3)]
        made.append(f"dataclasses.replace({name.lower()}_0, a=n)")
        captured = [f"{name}{base}(a={pick.randrange(1, 3)})" for base in ("", "", "Base")]
        names = self.family(name, made, captured)
        if frozen:
            self.program.arguments.append(names[0])
        else:
            self.program.changes += [f"{pick.choice(names)}.{item} += 1" for item in "ab"]

    def tuple_class(self, name):
        pick = self.shape
        is_named = pick.random() < 0.75
        default = self.option(1, 2)
        base = f"collections.namedtuple('{name}Base', 'a b', defaults=({default},))"
        self.add(f"{name}Base = {base if is_named else 'tuple'}", f"class {name}({name}Base):")
        if is_named and pick.random() < 0.3:
            self.add(f"    def __new__(cls, a, b=4): return super().__new__(cls, a * {default}, b)")
        if is_named and pick.random() < 0.3:
            self.add("    @property", "    def b(self): return self.a + 30")
        self.add(*self.methods(name, "self.a" if is_named else "3"))
        forms = ("({}, 1)", "({})", "(b=2, a={})") if is_named else ("(({}, 1))", "(({},))")
        made = [f"{name}{base}{form.format('n')}" for form in forms for base in ("", "Base")]
        made.append(f"{name.lower()}_0._replace(a=n)")
        captured = [name + pick.choice(forms).format(k) for k in (1, 2)]
        self.program.arguments += self.family(name, made, captured)[:1]

    def plain_class(self, name):
        base, make = self.shape.choice(
            (
                *[("object", "")] * 3,
                *(("int", "2"), ("float", "0.1"), ("str", "'a'"), ("dict", "a=5")),
                *(("types.SimpleNamespace", "c=1"), ("fractions.Fraction", "3")),
            )
        )
        self.add(f"class {name}({base}):", "    a = 1", "    b = 10")
        if self.shape.random() < 0.2:
            self.add("    def __getattr__(self, name): return {'c': self.a + 50}[name]")
        self.add(*self.methods(name, "self.a"))
        first, second = self.family(name, [], [f"{name}({make})"] * 2)
        self.add(f"{first}.a = {second}.spare = 2")
        self.program.changes += [
            f"{first}.a = 0",
            f"vars({second}).pop('spare', 0); {second}.b = 50",
            f"vars({second}).pop('spare', 0); {second}.method = lambda k: k - 9",
            f"{second} = {first}",
        ]

    def wrappers(self, name):
        wrapped = self.shape.choice(("np.round", "np.sqrt", "lw.popcount", "dataclasses.replace"))
        step = self.option(1, 2)
        self.add(
            f"def {name}_plain(k, by={step}): return k + by",
            f"@functools.wraps({wrapped})",
            f"def {name}_wraps(k): return k * 10 + {step}",
            f"class {name}(functools.partial):",
            "    def __call__(self, k): return self.func(k) * 3",
            f"class {name}Proxy:",
            "    def __init__(self, f): functools.update_wrapper(self, f)",
            "    def __call__(self, k): return self.__wrapped__(k) - 40",
            f"{name}_first = lambda k: k + 1; {name}_second = lambda k: k * 100",
        )
        plain = f"{name}_plain"
        made = [f"{name}({plain})", f"{name}Proxy({plain})", f"staticmethod({plain})"]
        made += [f"functools.partial({plain}, by=5)", f"functools.partialmethod({plain})"]
        made += [f"functools.lru_cache(0)({plain})", f"{name}_wraps", f"{name}_second"]
        values = [plain, f"{name}_first", f"{name}_second", f"{name}_wraps"]
        self.family(name, values, self.shape.sample(made, 4))
        self.program.changes.append(f"{plain}.__defaults__ = (9,)")

    def abstract_class(self):
        self.add("class Kind(abc.ABC): pass", "table = {'a': 1, 2: 2.5}")
        name = self.shape.choice(self.program.families).name
        self.add(self.option("", f"Kind.register({name})"))
        self.program.changes += [f"Kind.register({name})", "table['a'] = 7", "table.clear()"]


def generate(seed, edition=0):
    maker = Maker(seed, edition)
    kinds = [maker.enumeration, maker.dataclass, maker.tuple_class, maker.plain_class] * 2
    for name in ("P", "Q"):
        maker.shape.choice([*kinds, maker.flag, maker.wrappers])(name)
    maker.abstract_class()
    return maker.program


def expression(pick, program):
    """One that may well raise, or give something other than a number."""
    family = pick.choice(program.families)

    def own():
        value = pick.choice(family.values)
        return f"passed_{value}" if value in program.arguments and pick.random() < 0.5 else value

    def other():
        pools = (NUMBERS, PLAIN, family.values, family.values, pick.choice(program.families).values)
        return f"({pick.choice(pick.choice(pools))})"

    a, (left, right) = own(), pick.sample([own(), other()], 2)
    cls = pick.choice((family.name, "Kind", "int", "tuple", "str", "numbers.Real"))
    attribute, symbol = pick.choice(ATTRIBUTES), pick.choice(ARITHMETIC)
    # A container takes an object to equal itself, but in a kernel a record has no identity.
    is_record = not {*family.values}.isdisjoint(program.arguments)
    item = "n" if is_record and right.strip("()").isidentifier() else right
    forms = (
        f"lw.f32(0.1) {pick.choice(COMPARISONS)} {a}",
        *[f"{left} {pick.choice(COMPARISONS)} {right}"] * 6,
        *[f"{left} {symbol} {right}", f"{a}.{attribute}", f"1 if {left} else 2"] * 2,
        *(f"({left} {symbol} {right}).value", f"operator.iadd({left}, {right})"),
        *(f"{left} in {right}", f"{left} in ({item}, 1)", f"({left}, 1) == ({item}, 1)"),
        *(f"{left} is {right}", f"type({left}) is type({right})", f"-{a}", f"int({a})"),
        *(f"len({a})", f"{a}[{pick.choice(('0', '1', '-1', 'n % 2'))}]", f"{a}(n)", f"{a}(n)"),
        *(f"sum({a})", f"(*reversed({a}),)[0]", f"max({left}, {right}) is {left}"),
        *(f"{a}.method(n)", f"{a}.made()", f"{a}.count(1)", f"{a}.named()"),
        *(f"isinstance({left}, {cls})", f"issubclass(type({left}), ({cls}, float))"),
        *(f"hasattr({a}, '{attribute}')", f"getattr({a}, '{attribute}', -1)"),
        *(f"matches_{family.name}({left})", "table['a'] + (2 in table) + len(table)"),
    )
    return pick.choice(forms)


def matcher(family):
    """The function that the expressions call to use `match`."""
    constant = f"{family.name}.B" if f"{family.name}.B" in family.values else "'a'"
    pattern = f"{family.name}(1)" if f"{family.name}.A" not in family.values else "None"
    cases = (constant, "(_, second)", "[]", "2", pattern, f"{family.name}()")
    lines = [f"def matches_{family.name}(subject):", "    match subject:"]
    lines += [f"        case {case}: return {k}" for k, case in enumerate(cases)]
    return "\n".join([*lines, "    return -1\n"])
