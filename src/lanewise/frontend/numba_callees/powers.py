"""A whole power, as kernel code, with its products in Numba's order."""

from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__


def power(result: Any, base: Any, count: Any) -> Any:
    while count:
        if count & 1:
            result *= base
        base *= base
        count >>= 1
    return result
