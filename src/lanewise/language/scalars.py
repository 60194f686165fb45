"""The scalar types, and conversion of host values to them."""

import operator
import sys
from typing import Any

import numpy as np

NUMPY_SCALARS: dict[str, Any] = {
    "bool": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
PYTHON_SCALARS: dict[str, Any] = {"int": int, "float": float, "complex": complex}
COMPLEX_PARTS = {"complex": "float", "c64": "f32", "c128": "f64"}

_NAMES: dict[Any, str] = {cls: name for name, cls in (NUMPY_SCALARS | PYTHON_SCALARS).items()}
_NAMES[bool] = "bool"
# C has two names for one of the integer widths, and NumPy has a class for each.
for _alias in (np.intc, np.uintc, np.long, np.ulong, np.longlong, np.ulonglong):
    _NAMES[_alias] = f"{np.dtype(_alias).kind}{8 * np.dtype(_alias).itemsize}"


def bfloat16() -> Any:
    """ml_dtypes' `bfloat16`, imported on first use."""
    try:
        import ml_dtypes
    except ImportError:
        raise ImportError("lw.bf16 needs ml_dtypes: pip install ml_dtypes") from None
    return ml_dtypes.bfloat16


def scalar_name(cls: object) -> str | None:
    """The short name of a scalar type ("f32", "int"), or None for anything else."""
    if not isinstance(cls, type):
        return None
    name = _NAMES.get(cls)
    if name is None and "ml_dtypes" in sys.modules and cls is bfloat16():
        return "bf16"
    return name


def scalar_class(name: str) -> Any:
    """The type that `scalar_name` calls `name`."""
    return bfloat16() if name == "bf16" else PYTHON_SCALARS.get(name) or NUMPY_SCALARS[name]


def scalar_family(name: str) -> str:
    """Return "b" for bool, "i" for any integer, "f" for floats and "c" for complex numbers."""
    return {"u": "i", "bf": "f"}.get(name.rstrip("0123456789"), name[0])


def as_time(value: Any) -> Any:
    """A date or a duration as NumPy's, be it that or pandas' with no time zone. Else None."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value
    pandas = sys.modules.get("pandas")
    is_pandas = any(type(value) is getattr(pandas, name, 0) for name in ("Timestamp", "Timedelta"))
    return value.to_numpy() if is_pandas and getattr(value, "tz", None) is None else None


def convert_argument(value: Any, cls: Any) -> Any:
    """Convert a number to an annotated scalar type, refusing to drop a fraction or high bits."""
    if type(value) is np.ndarray and not value.ndim:
        value = value[()]
    target, source = scalar_name(cls), scalar_name(type(value))
    assert target is not None
    if source is None and isinstance(value, int | float):  # subclasses, such as IntEnum
        source = "int" if isinstance(value, int) else "float"
    order = "bifc"
    if source is None or order.index(scalar_family(source)) > order.index(scalar_family(target)):
        if target == "bool" and source and scalar_family(source) == "i" and value in (0, 1):
            return cls(value)
        raise TypeError(f"must be {target}, not {source or type(value).__name__}")
    if scalar_family(target) != "i":
        with np.errstate(over="ignore"):
            return cls(value)
    number = int(value) if source == "bool" else operator.index(value)
    limits = np.iinfo(np.int64 if cls is int else cls)
    if not limits.min <= number <= limits.max:
        width = "64 bits" if cls is int else target
        raise OverflowError(f"is {number}, which does not fit in {width}")
    return cls(number)
