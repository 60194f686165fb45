"""The methods that the compiler supplies for classes of Python's and NumPy's own."""

from collections.abc import Callable
from typing import NoReturn

from lanewise.frontend import byte_strings, captured, formats, times
from lanewise.frontend.context import Frame
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import Bytes, Listed, Modelled, Spread, Static, Time, Val, is_string

Handler = Callable[..., Val]


def _refuse(frame: Frame, value: Val, *_: Val) -> NoReturn:
    raise frame.error(f"a kernel cannot look at {value.describe()}")


def _refuse_whole(frame: Frame, value: Val, *_: Val) -> NoReturn:
    raise frame.error(f"operators do not apply to {value.describe()}", "Work on its items.")


_OPAQUE = {f"__{name}__": _refuse for name in (*COMPARISONS, "bool", "len")}
# A tuple's own operators would not be an array's.
_SPREAD = {f"__{n}__": _refuse_whole for n in (*COMPARISONS, "bool", "add", "radd", "mul", "rmul")}


def method(value: Val, name: str) -> Handler | None:
    """Find a method's handler, which takes the frame, the value and the arguments."""
    match value:
        case Static() | Listed() if captured.is_typed(value):
            from lanewise.frontend.numba_callees import typed_containers

            return typed_containers.method(value, name)
        case Static() if captured.is_container(value):
            return captured.methods(value).get(name) if hasattr(type(value.obj), name) else None
        case Static() if name == "format" and is_string(value):
            return formats.format_method
        case Time():
            return times.METHODS.get(name)
        case Bytes():
            return byte_strings.METHODS.get(name)
        case Listed():
            return captured.LIST_METHODS.get(name) if hasattr(list, name) else None
        case Spread():
            return _SPREAD.get(name)
        case Modelled():
            return _OPAQUE.get(name)
    return None
