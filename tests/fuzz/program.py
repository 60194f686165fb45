"""Generate a whole random kernel, with its launch and its arguments, from a seed."""

import math
import random
import re
from dataclasses import dataclass

from tests.fuzz import aggregates, expressions, functions, statements  # noqa: F401 (their rules)
from tests.fuzz.inputs import LAYOUTS, Alias, ArrayInput, ScalarInput
from tests.fuzz.scalars import TYPED, some_value
from tests.fuzz.scope import Array, Axis, Scope, Unit, Variable, some_taste
from tests.fuzz.tree import Stmt, render
from tests.harness.devices import HOST_TRAITS

IMPORTS = "import dataclasses, math, operator, typing\nimport numpy as np\nimport lanewise as lw\n"
LIBRARY = {
    "finite": "def finite(x):\n    return float(x) if abs(x) < 1e10 else 0.5\n",
    "apply": "def apply(function, *arguments):\n    return function(*arguments)\n",
}
# Last axes that leave tails at every lane count, and that fill up to 64 lanes.
LENGTHS = {1: (1, 7, 33, 67, 67, 131, 131, 200), 2: (3, 19, 37, 67), 3: (5, 17, 35), 4: (3, 18, 33)}
RISKS = (0, 0, 0, 0, 0, 0.03, 0.1, 0.25)


@dataclass
class Program:
    shape: tuple[int, ...]
    inputs: dict[str, ArrayInput | ScalarInput | Alias]
    options: dict
    definitions: list[Stmt]
    body: list[Stmt]
    as_if_large: bool = False  # for the CPU to treat the launch as one that overflows its caches

    def parameters(self):
        used = set(re.findall(r"\w+", render(self.body)))
        used |= {recipe.original for recipe in self.inputs.values() if isinstance(recipe, Alias)}
        return {name: recipe for name, recipe in self.inputs.items() if name in used}

    def source(self):
        kernel = Stmt(f"def kernel({', '.join(self.parameters())}):", [], self.body)
        text = render([*self.definitions, kernel])
        return IMPORTS + "".join(code for name, code in LIBRARY.items() if name in text) + text

    def __str__(self):
        launch = [f"shape {self.shape}, options {self.options}, as if large {self.as_if_large}"]
        launch += [f"{name} = {recipe}" for name, recipe in self.parameters().items()]
        return self.source() + "".join(f"# {line}\n" for line in launch)


def generate(seed, traits=HOST_TRAITS, features=(), risks=RISKS, scalars=None):
    """`features` name further rules to use, and `scalars` are further arguments."""
    rng = random.Random(seed)
    types, taste = some_types(rng, traits), some_taste(rng, *features)
    risk = rng.choice(risks)
    scope = Scope(Unit(rng, types, risk, taste, rng.choice((6, 12, 18, 26)), traits))
    rank = rng.choice((1, 1, 1, 1, 2, 2, 2, 3, 4))
    shape = (
        *(rng.randint(1, 3 if rank < 4 else 2) for _ in range(rank - 1)),
        rng.choice(LENGTHS[rank]),
    )
    program = Program(shape, {}, scope.unit.options, scope.unit.definitions, [])
    if risk == 0 and scope.chance(0.2):
        program.options["checks"] = False
    for name, recipe in (scalars or {}).items():
        program.inputs[name] = recipe
        scope.names.append(Variable(name, recipe.type, uniform=True))
    begin(program, scope)
    while scope.unit.statements_left > 0:
        program.body += scope.block(1)
    observe_variables(program, scope)
    return program


def some_types(rng, traits):
    types = ["int"] * rng.randint(1, 5) + rng.sample((*TYPED, "float", "bool", "f32", "i32"), 4)
    return types if traits.doubles else ["f32" if t in ("f64", "float") else t for t in types]


def begin(program, scope):
    """Give a kernel its indices, its arguments and a few variables."""
    _add_indices(program, scope)
    _add_inputs(program, scope)
    _add_outputs(program, scope)
    for _ in range(scope.rng.randint(2, 4)):
        program.body += statements.declaration(scope)


def add_array(program, scope, prefix, type, shape, contents=None):
    name = scope.fresh(prefix)
    contents = contents or scope.pick("small", "small", "wide", "wide", "runs")
    recipe = ArrayInput(type, shape, scope.pick(*LAYOUTS), contents, scope.rng.randrange(1000))
    program.inputs[name] = recipe
    return name


def _element_type(scope):
    type = scope.some_type()
    return {"int": scope.pick("i32", "i64"), "float": "f64"}.get(type, type)


def _add_indices(program, scope):
    rank = len(program.shape)
    model = add_array(program, scope, "a", _element_type(scope), program.shape)
    scope.names.append(
        Array(model, program.inputs[model].type, rank, like_launch=True, uniform=True)
    )
    axes = [Axis(f"j{k}", f"n{k}") for k in range(rank)]
    call = "lw.index()" if rank == 1 else f"lw.index{rank}()"
    program.body.append(Stmt(f"{', '.join(axis.index for axis in axes)} = {call}"))
    flat = axes[0].index
    for k, axis in enumerate(axes):
        program.inputs[f"size{k}"] = ScalarInput("int", program.shape[k])
        extent = scope.pick(f"lw.grid.size({k})", f"{model}.shape[{k}]", f"size{k}")
        program.body.append(Stmt(f"{axis.extent} = {extent}"))
        scope.names += [axis, Variable(axis.index, "int", 8)]
        scope.names.append(Variable(axis.extent, "int", 8, uniform=True))
        flat = f"({flat}) * {axis.extent} + {axis.index}" if k else flat
    program.body.append(Stmt(f"me = {flat}"))
    scope.names.append(Variable("me", "int", 9))


def _add_inputs(program, scope):
    for _ in range(scope.pick(1, 2, 3)):
        type = _element_type(scope)
        shape = scope.pick(program.shape, (scope.pick(1, 5, 16, 97),), (scope.pick(2, 7), 3))
        name = add_array(program, scope, "a", type, shape)
        scope.names.append(Array(name, type, len(shape), False, shape == program.shape, True))
    own_place = ", ".join(f"j{k}" for k in range(len(program.shape)))
    for array in [name for name in scope.names if getattr(name, "like_launch", False)]:
        scope.names.append(Variable(f"{array.name}[{own_place}]", array.type))
    for type in ["int", *(scope.some_type() for _ in range(scope.pick(1, 2, 3)))]:
        name, value = scope.fresh("u"), some_value(scope.rng, type)
        program.inputs[name] = ScalarInput(type, value)
        bits = max(4, abs(value).bit_length()) if type == "int" else 0
        scope.names.append(Variable(name, type, bits, uniform=True))


def _add_outputs(program, scope):
    """Arrays in which each element belongs to at most one thread."""
    threads = math.prod(program.shape)
    indices = ", ".join(f"j{k}" for k in range(len(program.shape)))
    order = add_array(program, scope, "order", "i32", (threads,), "permutation")
    schemes = [
        (program.shape, [indices]),
        (program.shape, [indices]),
        ((threads,), [f"{order}[me]"]),
        ((threads,), [f"{threads - 1} - me"]),
        ((threads + 2 - 2 * scope.risky(),), ["me + 1"]),
        ((3 * threads,), ["3 * me", "3 * me + 2"]),
        ((2, threads), ["0, me", "1, me"]),
    ]
    for shape, places in scope.rng.sample(schemes, scope.pick(1, 2, 3)):
        type = _element_type(scope)
        name = add_array(program, scope, "out", type, shape)
        names = [name]
        if scope.chance(0.12):
            names.append(f"{name}_again")
            program.inputs[names[1]] = Alias(name)
        scope.names += [Variable(f"{n}[{at}]", type, mutable=True) for n in names for at in places]
    if scope.chance(0.5):
        type, length = _element_type(scope), scope.pick(2, 3, 5)
        name = add_array(program, scope, "out", type, (threads, length))
        forms = (f"{name}[me]", f"{name}[{order}[me]]", f"{name}.T[:, me]")
        program.body.append(Stmt(f"row = {scope.pick(*forms)}"))
        scope.names.append(Array("row", type, 1, owned=True))


def observe_variables(program, scope):
    """Store the final value of each variable, so that no wrong one goes unseen."""
    final = [
        name
        for name in scope.names
        if isinstance(name, Variable)
        and not name.name.startswith((*program.inputs, "j", "n", "me"))
    ]
    final = scope.rng.sample(final, min(len(final), 8))
    shape = (len(final), math.prod(program.shape))
    program.inputs["final"] = ArrayInput("i64", shape, "c", "small", 0)
    for k, variable in enumerate(final):
        program.body.append(Stmt(f"final[{k}, me] = {{}}", [statements.observed(scope, variable)]))
