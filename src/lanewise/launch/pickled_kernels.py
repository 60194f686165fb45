"""Copies kernels, and the functions and structs that they use, to another process.

cloudpickle copies the objects. This adds what compiling them needs: each function's file name and
source, and what the annotations of each record mean. The result holds bytecode, so it is for
sending and not for keeping.
"""

import enum
import functools
import importlib.util
import io
import marshal
import pickle
import sys
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
import numpy as np

from lanewise.capture import source_files
from lanewise.capture.ownership import is_own
from lanewise.capture.syntax_trees import NoSource, find_source
from lanewise.language import references, structs
from lanewise.launch import pickling
from lanewise.launch.kernel import Kernel

# Later formats refer back to shared objects, so equal code would not give equal bytes.
_MARSHAL_FORMAT = 2
_PYTHON = "{}.{}".format(*sys.version_info)


@functools.lru_cache(maxsize=1024)  # compiled code stays in memory for as long as its code object
def _code(data: bytes) -> Any:
    return marshal.loads(data)


def _read_only(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    array.flags.writeable = False
    return array


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, freezing: bool) -> None:
        super().__init__(file)
        self.freezing = freezing
        self.texts: dict[tuple[str, str], None] = {}
        self.classes: list[tuple[type, dict[str, Any]]] = []

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return _code, (marshal.dumps(obj, _MARSHAL_FORMAT),)
        if isinstance(obj, Kernel) and not pickling.is_importable(obj._declaration.function):
            return pickling.by_value(obj._declaration)
        if self.freezing and isinstance(obj, np.ndarray) and obj.flags.writeable:
            return _read_only, (_read_only(obj.view()),)
        copied = super().reducer_override(obj)
        if copied is not NotImplemented and not is_own(obj):
            self.note(obj)
        return copied

    def note(self, obj: Any) -> None:
        """Record a function's source or a class's annotations. The compiler reports any lack."""
        if isinstance(obj, FunctionType) and not source_files.is_generated(obj.__code__):
            with suppress(NoSource):
                source, _ = find_source(obj, trusted=False)
                self.texts[source.filename, "\n".join(source.lines)] = None
        elif isinstance(obj, enum.EnumType) or structs.field_names(obj):
            with suppress(TypeError):
                self.classes.append((obj, structs.field_annotations(obj, {})))


def pack(obj: object, *, freezing: bool = False) -> bytes:
    """Pickle an object. With `freezing`, arrays arrive read-only, since writes would be lost."""
    file = io.BytesIO()
    packer = _Packer(file, freezing)
    packer.dump((importlib.util.MAGIC_NUMBER, _PYTHON))
    packer.dump(obj)
    while packer.classes:  # their annotations may name more of them
        classes, packer.classes = packer.classes, []
        packer.dump(classes)
    packer.dump(())
    packer.dump([*packer.texts])
    return file.getvalue()


def unpack(pickled: bytes) -> Any:
    reader = pickle.Unpickler(io.BytesIO(pickled))
    magic, python = reader.load()
    if magic != importlib.util.MAGIC_NUMBER:
        raise pickle.UnpicklingError(
            f"a kernel was pickled by Python {python}, and this is Python {_PYTHON}. Use one "
            "version for both, or define the kernel in a module that both can import"
        )
    obj = reader.load()
    while classes := reader.load():
        for cls, annotations in classes:
            references.introduce(cls)
            if annotations and "__lw_annotations__" not in vars(cls):
                cls.__lw_annotations__ = annotations
    for filename, text in reader.load():
        source_files.receive(filename, text)
    return obj
