"""Rules for structs, tuples, views and local arrays."""

from dataclasses import replace

from tests.fuzz.expressions import ALL, convert, limited, subscript
from tests.fuzz.functions import PARAMETER_BITS
from tests.fuzz.scalars import TYPED, spelling
from tests.fuzz.scope import Aggregate, Array, Function, Scope, Variable, expression, statement
from tests.fuzz.statements import MAX_LOOPS, RESULT_BITS, loop
from tests.fuzz.tree import Expr, Stmt

ITEM_BITS = 40
CLASS_HEADERS = (
    ("@lw.struct", "class {}:"),
    ("@dataclasses.dataclass(frozen=True)", "class {}:"),
    ("", "class {}(typing.NamedTuple):"),
)


def _item(scope, type):
    return limited(scope, scope.expr(type, 1), ITEM_BITS)


def _new(scope, aggregate):
    return Expr("aggregate", aggregate.make, [_item(scope, type) for type in aggregate.items])


def _members(name, aggregate):
    paths = [f".{field}" for field in aggregate.fields]
    paths = paths or [f"[{k}]" for k in range(len(aggregate.items))]
    pairs = zip(paths, aggregate.items, strict=True)
    return [Variable(name + path, type, ITEM_BITS) for path, type in pairs]


def _introduce(scope, aggregate):
    made = Stmt(f"{aggregate.name} = {{}}", [_new(scope, aggregate)])
    scope.names += [aggregate, *_members(aggregate.name, aggregate)]
    return [made]


@statement(2)
def new_tuple(scope):
    length = scope.pick(2, 3, 4)
    items = scope.pick([scope.some_type()] * length, [scope.some_type() for _ in range(length)])
    make = f"({', '.join(['{}'] * length)})"
    return _introduce(scope, Aggregate(scope.fresh("t"), make, tuple(items)))


@statement(2)
def new_struct(scope):
    cls, items = scope.fresh("Record"), tuple(scope.some_type() for _ in range(scope.pick(1, 2, 3)))
    fields = tuple("xyz"[: len(items)])
    made = Aggregate(scope.fresh("s"), f"{cls}({', '.join(['{}'] * len(items))})", items, fields)
    parameter = Variable("p", scope.some_type(), PARAMETER_BITS)
    inside = Scope(scope.unit, [parameter, *_members("self", made)], divergent=True)
    result = limited(inside, inside.expr(scope.some_type(), 2), RESULT_BITS)
    # Shrinking must not drop a field, so they are all on one line.
    members = [Stmt("; ".join(f"{f}: {spelling(t)}" for f, t in zip(fields, items, strict=True)))]
    members.append(Stmt("def method(self, p):", [], [Stmt("return {}", [result])]))
    decorator, header = scope.pick(*CLASS_HEADERS)
    scope.unit.definitions.append(Stmt(f"{decorator}\n{header.format(cls)}".strip(), [], members))
    statements = _introduce(scope, made)
    scope.names.append(Function(f"{made.name}.method", (parameter,), result.type))
    return statements


@statement(5)
def update(scope):
    aggregate = scope.find(Aggregate, mutable=True)
    if aggregate is None:
        return None
    name = aggregate.name
    if aggregate.fields and scope.chance(0.5):
        field, type = scope.pick(*zip(aggregate.fields, aggregate.items, strict=True))
        return [Stmt(f"{name} = lw.replace({name}, {field}={{}})", [_item(scope, type)])]
    if not aggregate.fields and len(set(aggregate.items)) == 1 and scope.chance(0.4):
        return [Stmt(scope.pick(f"{name} = {name}[::-1]", f"{name} = (*{name}[1:], {name}[0])"))]
    if scope.chance(0.3):
        operands = [_new(scope, aggregate), scope.expr("bool", 1)]
        return [Stmt(f"{name} = {{}} if {{}} else {name}", operands)]
    return [Stmt(f"{name} = {{}}", [_new(scope, aggregate)])]


@expression(2, ALL)
def tuple_item(scope, type, depth):
    aggregate = scope.find(Aggregate, fields=())
    if aggregate is None or len(set(aggregate.items)) > 1:
        return None
    name, item = aggregate.name, aggregate.items[0]
    if item != "bool" and scope.chance(0.3):
        value = Expr(item, scope.pick(f"min({name})", f"max(e for e in {name})"), bits=ITEM_BITS)
    else:
        length = len(aggregate.items) + scope.risky()
        value = Expr(item, f"{name}[{{}} % {length}]", [scope.expr("int", depth)], ITEM_BITS)
    return convert(scope, value, type)


@statement(2)
def local_array(scope):
    type = scope.some_type()
    shape = scope.pick((1,), (3,), (4,), (9,), (40,), (2, 3))
    array = Array(scope.fresh("local"), type if type in TYPED else "i32", len(shape), owned=True)
    scope.names.append(array)
    corner = f"{array.name}[{', '.join(str(scope.rng.randrange(n)) for n in shape)}]"
    scope.names.append(Variable(corner, array.type, mutable=True))
    return [Stmt(f"{array.name} = lw.local({shape}, lw.{array.type})")]


@statement(3)
def view(scope):
    array = scope.find(Array)
    if array is None:
        return None
    made = replace(array, name=scope.fresh("view"), like_launch=False, uniform=False)
    extent, operands = f"len({array.name})", []
    if array.rank > 1 and scope.chance(0.7):
        axis = scope.rng.randrange(array.rank)
        text, operands = "[" + ":, " * axis + "{}]", [subscript(scope, array, axis, 1)]
        made = replace(made, rank=array.rank - 1)
    elif scope.chance(0.4):
        text = scope.pick(".T", "[::-1]", "[::2]", "[:3]", "[-2:]", "[::-3]")
    else:
        forms = (f"[{{}} % {extent} :]", "[: {} % 50 + 1]", f"[{{}} % {extent} :: -1]")
        text = scope.pick(*forms, f"[{{}} % {extent} :: 2]", "[:: {} % 5 - 2 or 1]")
        operands = [scope.expr("int", 1)]
    scope.names.append(made)
    return [Stmt(f"{made.name} = {array.name}{text}", operands)]


@statement(2, nests=True)
def for_items(scope):
    array, aggregate = scope.find(Array, rank=1), scope.find(Aggregate, fields=())
    if scope.loops >= MAX_LOOPS:
        return None
    if aggregate and len(set(aggregate.items)) == 1 and scope.chance(0.5):
        source, type, operands = aggregate.name, aggregate.items[0], []
    elif array:
        source, type, operands = f"{array.name}[: {{}} % 5]", array.type, [scope.expr("int", 1)]
    else:
        return None
    item, count = Variable(scope.fresh("e"), type, ITEM_BITS), Variable(scope.fresh("k"), "int", 4)
    header, names = scope.pick(
        (f"{item.name} in {source}", [item]),
        (f"{item.name} in reversed({source})", [item]),
        (f"{count.name}, {item.name} in enumerate({source})", [count, item]),
        (f"{item.name}, {count.name} in zip({source}, range(2, 5))", [count, item]),
    )
    return [loop(scope, f"for {header}:", operands, names)]
