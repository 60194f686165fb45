"""A field with a shape in a plain structured dtype, which to NumPy is an array and no tuple."""

from typing import Any, NoReturn


class Subarray(tuple[Any, ...]):
    """A copy of such a field's items. As in compiled code, it has none of a tuple's operators."""

    __slots__ = ()

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "this field is an array, and kernels have no whole-array expressions: index one "
            "element, loop over them, or make a vector, as in lw.vec3(a[i].field)"
        )

    __add__ = __radd__ = __mul__ = __rmul__ = __bool__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __ne__ = _refuse
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        """Compare two such fields, as a comparison of their elements does."""
        return tuple(self) == tuple(other) if isinstance(other, Subarray) else self._refuse()

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return Subarray(found) if isinstance(key, slice) else found


def mark(value: Any) -> Any:
    return Subarray(map(mark, value)) if type(value) is tuple else value
