"""Turns a record from a kernel into a printed line or an exception."""

import ctypes
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lanewise.abi.launches import Report, Site
from lanewise.errors import exception_named
from lanewise.language.scalars import COMPLEX_PARTS, PYTHON_SCALARS, scalar_class
from lanewise.support.diagnostics import report


def _word(record: int, position: int, name: str) -> Any:
    if name == "int":
        return ctypes.c_int64.from_address(record + 8 * position).value
    cls = scalar_class(name)
    value = np.frombuffer(ctypes.string_at(record + 8 * position, 8), cls, 1)[0]
    return value.item() if name in PYTHON_SCALARS or name == "bool" else value


def _values(site: Site, record: int) -> Iterable[Any]:
    for position, name in enumerate(site.classes, Report.VALUES):
        if name in COMPLEX_PARTS:
            parts = (_word(record, position + k, COMPLEX_PARTS[name]) for k in (0, 1))
            yield scalar_class(name)(complex(*parts))
        elif name.startswith("{"):  # the text of each member of an enum
            import json

            code = _word(record, position, "int")
            yield json.loads(name).get(str(code), code)
        elif name[0] in "<>":  # the dtype of a date or a duration
            yield _word(record, position, "i64").view(name)
        elif name != "imaginary":
            yield _word(record, position, name)


class Reporter:
    """Writes or raises one program's records. The launcher calls it with a record's address."""

    def __init__(
        self, name: str, rank: int, sites: tuple[Site, ...], errors: Mapping[str, Any]
    ) -> None:
        """`errors` has the exception classes that are not built in, by their names in `sites`."""
        self.name, self.rank, self.sites, self.errors = name, rank, sites, errors

    def site(self, record: int) -> Site:
        return self.sites[int(_word(record, Report.SITE, "int")) & 0xFFFFFFFF]

    def text(self, record: int) -> str:
        site = self.site(record)
        return site.template.format(*_values(site, record))

    def __call__(self, record: int) -> None:
        if self.site(record).error:
            raise self.error(record)
        if sys.stdout is not None:
            sys.stdout.write(self.text(record))

    def error(self, record: int) -> BaseException:
        site, text = self.site(record), self.text(record)
        index = tuple(_word(record, Report.INDEX + axis, "int") for axis in range(self.rank))
        where = f"in thread {index[0] if self.rank == 1 else index} of the kernel {self.name}"
        message = report(text, site.location, where)
        cls = self.errors.get(site.error) or exception_named(site.error)
        try:
            error: BaseException = cls(message)
        except TypeError:  # a constructor with arguments of its own
            error = cls.__new__(cls)
            error.args = (message,)
        return error
