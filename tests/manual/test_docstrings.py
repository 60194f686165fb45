"""Whatever `help` or an editor can reach from `lanewise` says what it is."""

import ast
import functools
import inspect
from pathlib import Path

import lanewise as lw
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.host import HostBuffer
from lanewise.devices.streams import Event, Stream
from lanewise.launch.compiled import Compiled
from lanewise.launch.kernel import Kernel
from lanewise.launch.profiles import Profile, Row

HANDED_OUT = (Kernel, Compiled, Stream, Event, Buffer, HostBuffer, Profile, Row)


def is_own(obj):
    name = obj.__name__ if inspect.ismodule(obj) else getattr(obj, "__module__", None)
    return str(name).partition(".")[0] == "lanewise"


def members(owner):
    if inspect.isclass(owner):
        names = {name for base in filter(is_own, owner.__mro__) for name in vars(base)}
        found = {name: inspect.getattr_static(owner, name) for name in names if name[0] != "_"}
        kinds = (property, functools.cached_property, classmethod, staticmethod)
        return [n for n, item in found.items() if callable(item) or isinstance(item, kinds)]
    if not inspect.ismodule(owner):
        return []
    defined = (n for n, x in vars(owner).items() if getattr(x, "__module__", "") == owner.__name__)
    return getattr(owner, "__all__", [name for name in defined if name[0] != "_"])


def public(name, obj):
    yield name, obj
    for member in members(obj):
        item = getattr(obj, member)
        if inspect.isclass(obj) or is_own(item):
            yield from public(f"{name}.{member}", item)


def is_documented(obj):
    """A class does not inherit its docstring, and a dataclass's own is only its signature."""
    if inspect.isclass(obj):
        return bool(obj.__doc__) and not obj.__doc__.startswith(f"{obj.__name__}(")
    return bool(inspect.getdoc(obj))


def test_every_public_name_has_a_docstring():
    roots = {"lw": lw} | {cls.__name__: cls for cls in HANDED_OUT}
    found = dict(pair for root in roots.items() for pair in public(*root))
    assert found.keys() >= {"lw.kernel", "lw.warp.shuffle", "lw.vec3.dot", "Kernel.options"}
    lacking = sorted(name for name, obj in found.items() if not is_documented(obj))
    assert not lacking, ", ".join(lacking)


def test_so_has_every_name_for_another_library():
    """From the source, since importing PyTorch takes seconds. A constant's is on the next line."""
    exported, documented = set(), set()
    for path in Path(lw.__file__).with_name("interop").rglob("*.py"):
        body = ast.parse(path.read_bytes()).body
        for node, following in zip(body, [*body[1:], None], strict=True):
            match node, following:
                case ast.Assign([ast.Name("__all__")], names), _:
                    exported.update(ast.literal_eval(names))
                case ast.FunctionDef(name) | ast.ClassDef(name), _ if ast.get_docstring(node):
                    documented.add(name)
                case (
                    ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)),
                    ast.Expr(ast.Constant(str())),
                ):
                    documented.add(name)
    assert {"custom_op", "map_overlap"} <= exported
    assert exported - documented == set()
