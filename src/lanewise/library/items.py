"""What the loops over a list ask of its items. Unlike those loops, it keeps its checks."""

from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__


def is_same(a: Any, b: Any) -> bool:
    return a in (b,)


def is_less(a: Any, b: Any) -> bool:
    return bool(a < b)


def holds(test: Any, a: Any, b: Any) -> bool:
    return bool(test(a, b))


def key_of(key: Any, item: Any) -> Any:
    return key(item)
