"""Reads the JSON values in a module's text. Each raises `ValueError` for one of another shape."""

import math
from collections.abc import Callable
from typing import Any

from lanewise.abi.facts import EXTENT_LIMIT, MAX_CHANNELS, MAX_RANK
from lanewise.abi.schedules import LANE_COUNTS
from lanewise.ir import types
from lanewise.ir.inputs import ArrayInput, Input, ScalarInput
from lanewise.ir.nodes import STAGES, Launch, Location, Message, Origin, Table, Trips
from lanewise.ir.schedule import Schedule, Tiling

Locate = Callable[[Any], Location | None]

_MAX_ARRAY_RANK = 64  # NumPy's
_MAX_GROUP = 1 << 16
_MAX_LANES = 64
_MAX_LINE = 2**31 - 1  # the most that C's #line takes


def whole(value: Any, what: str, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{what} must be a whole number from {low} to {high}")
    return value


def string(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string")
    return value


def items(value: Any, what: str, count: int | None = None) -> list[Any]:
    if not isinstance(value, list) or count not in (None, len(value)):
        raise ValueError(f"{what} must be a list" + f" of {count}" * (count is not None))
    return value


def choice(value: Any, what: str, allowed: tuple[Any, ...]) -> Any:
    if not any(value == one and type(value) is type(one) for one in allowed):
        raise ValueError(f"{what} must be one of {', '.join(map(repr, allowed))}")
    return value


def keys(value: Any, what: str, allowed: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(value, dict) or value.keys() - allowed:
        raise ValueError(f"{what} must be an object with no keys but {', '.join(allowed)}")
    return value


def number(type_: types.Type, text: str) -> float:
    try:
        value = float(text) if type_.is_float else int(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number of the type {type_}") from None
    if type_ is types.VOID or not (type_.is_float or type_.low <= value <= type_.high):
        raise ValueError(f"{text[:40]} is out of the range of {type_}")
    return value


def header(value: Any) -> dict[str, Any]:
    """The fields of a `Module`, with its inputs still as JSON."""
    names = ("rank", "group", "math", "grid_limit", "inputs", "interruptible")
    given = keys(value, "the header", names)
    rank, group = whole(given.get("rank", 1), "rank", 1, MAX_RANK), given.get("group")
    if group is not None:
        group = tuple(
            whole(n, "a group's extent", 1, _MAX_GROUP) for n in items(group, "group", rank)
        )
        whole(math.prod(group), "a group's size", 1, _MAX_GROUP)
    return {
        "rank": rank,
        "group": group,
        "math": choice(given.get("math", "fused"), "math", ("exact", "fused", "fast")),
        "grid_limit": whole(given.get("grid_limit", EXTENT_LIMIT), "grid_limit", 1, EXTENT_LIMIT),
        "inputs": items(given.get("inputs", []), "inputs"),
        "interruptible": choice(given.get("interruptible", True), "interruptible", (False, True)),
    }


def _type(value: Any, what: str, kinds: str = "biuf") -> types.Type:
    found = types.BY_NAME.get(string(value, f"{what}'s type"))
    if found is None or found.kind not in kinds:
        raise ValueError(f"{what} must have a scalar type")
    return found


def typed_input(value: Any) -> Input:
    is_array = isinstance(value, dict) and "rank" in value
    given = keys(value, "an input", ArrayInput._fields if is_array else ScalarInput._fields)
    name, scalar = string(given.get("name"), "an input's name"), given.get("scalar")
    if not is_array:  # lowering for a GPU adds the pointer to the launch's status
        return ScalarInput(name, _type(given.get("type"), "an input", "biufp"))
    return ArrayInput(
        name,
        whole(given["rank"], "an input's rank", 0, _MAX_ARRAY_RANK),
        whole(given.get("itemsize"), "an item's size", 0, EXTENT_LIMIT),
        choice(given.get("alignment", 1), "an item's alignment", (1, 2, 4, 8)),
        None if scalar is None else _type(scalar, "an item"),
    )


def origin(value: Any, locate: Locate) -> Origin:
    given = keys(value, "the origin", Origin._fields)
    lanes, double = given.get("warp_size"), given.get("double")
    if double is not None:
        what, where = items(double, "double", 2)
        double = string(what, "what names a double"), locate(where)
    return Origin(
        string(given.get("name"), "the kernel's name"),
        choice(given.get("stage", STAGES[0]), "stage", STAGES),
        None if lanes is None else whole(lanes, "warp_size", 1, _MAX_LANES),
        double,
        choice(given.get("checks", True), "checks", (False, True)),
        choice(given.get("independent", False), "independent", (False, True)),
        choice(given.get("uses_arrays", False), "uses_arrays", (False, True)),
        choice(given.get("lanes"), "lanes", (None, *LANE_COUNTS)),
    )


def schedule(value: Any) -> Schedule:
    given = Schedule(**keys(value, "the schedule", Schedule._fields))
    return Schedule(
        whole(given.lanes, "lanes", 1, _MAX_LANES),
        choice(given.in_order, "in_order", (False, True)),
        None if given.tiling is None else Tiling(*_wholes(given.tiling, "tiling", 1, 3)),
        whole(given.folded_row, "folded_row", 0, MAX_CHANNELS),
        whole(given.tile_rows, "tile_rows", 1, _MAX_GROUP),
        whole(given.tile_axis, "tile_axis", 0, MAX_RANK - 2),
        choice(given.disjoint, "disjoint", (False, True)),
        choice(given.clears_stack, "clears_stack", (False, True)),
        _wholes([*given.axes] if given.axes == () else given.axes, "axes", 0),
        whole(given.block_rows, "block_rows", 1, _MAX_GROUP),
        choice(given.is_tentative, "is_tentative", (False, True)),
    )


def launch(value: Any, locate: Locate) -> Launch:
    given = keys(value, "the launch", Launch._fields)
    group, size = given.get("group"), given.get("shared_bytes", 0)
    sites = (items(site, "a site", 2) for site in items(given.get("sites", []), "sites"))
    return Launch(
        tuple((message(what), locate(where)) for what, where in sites),
        None if group is None else _wholes(group, "the launch's group", 1, 3),
        _wholes(given.get("alignments", []), "alignments", 0),
        _wholes(given.get("singles", []), "singles", 0),
        _formula(given.get("shared", []), "shared"),
        None if size is None else whole(size, "shared_bytes", 0, EXTENT_LIMIT),
        whole(given.get("reserved", 0), "reserved", 0, EXTENT_LIMIT),
        tuple(_formula(part, "scratch") for part in items(given.get("scratch", []), "scratch")),
    )


def _formula(value: Any, what: str) -> tuple[Any, ...]:
    return tuple(tuple(items(step, "a step")) for step in items(value, what))


def _wholes(value: Any, what: str, low: int, count: int | None = None) -> tuple[Any, ...]:
    return tuple(whole(n, f"each of {what}", low, EXTENT_LIMIT) for n in items(value, what, count))


def location(value: Any, locate: Locate) -> Location:
    file, function, line, column, end, text, caller = items(value, "a location", 7)
    return Location(
        string(file, "a location's file"),
        string(function, "a location's function"),
        whole(line, "a line's number", 0, _MAX_LINE),
        whole(column, "a column", 0, _MAX_LINE),
        whole(end, "a span's end", -1, _MAX_LINE),
        string(text, "a location's text"),
        locate(caller),
    )


def bounds(value: Any) -> tuple[int, int]:
    low, high = items(value, "a value's bounds", 2)
    low = whole(low, "a bound", types.I64.low, types.U64.high)
    return low, whole(high, "the upper bound", low, types.U64.high)


def attribute(kind: str, value: Any) -> Any:
    read = {"message": message, "trips": trips, "table": table}.get(kind)
    return read(value) if read else items(value, "an attribute", 1)[0]


def message(value: Any) -> Message:
    template, classes, error, optional = items(value, "a message", 4)
    return Message(
        string(template, "a message's template"),
        tuple(string(name, "a value's class") for name in items(classes, "a message's classes")),
        string(error, "a message's exception"),
        choice(optional, "whether a check is optional", (False, True)),
    )


def trips(value: Any) -> Trips:
    rounds, traverses = items(value, "a loop's trips", 2)
    return Trips(
        None if rounds is None else whole(rounds, "a trip count", 0, types.U64.high),
        choice(traverses, "whether a loop traverses an array", (False, True)),
    )


def table(value: Any) -> Table:
    name, texts = items(value, "a table", 2)
    element = _type(name, "a table")
    if not items(texts, "a table's values"):
        raise ValueError("a table must have values")
    return Table(element, tuple(number(element, string(t, "a table's value")) for t in texts))
