"""The inspector of `abi.sharing` as a kernel, for frequent use and for exported libraries."""

import functools
from collections.abc import Sequence
from types import FunctionType
from typing import Any, cast

import numpy as np

from lanewise.abi.sharing.feasibility import MAX_CLAUSES, MAX_COLUMNS, MAX_ROWS, NOTES
from lanewise.abi.sharing.inspector import MAX_VALUES, MAX_VARIABLES, SIZE_WORDS, first_hazard
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.launches import BoundLaunch
from lanewise.declaration.options import Options
from lanewise.devices import registry
from lanewise.language import group
from lanewise.launch.planner import Planner

# How the scratch memory is divided.
_TABLE = MAX_ROWS * MAX_COLUMNS
_COLUMNS = MAX_VALUES
_CHOICES = _COLUMNS + 2 * MAX_VARIABLES
_SIZES = _CHOICES + MAX_CLAUSES
_ROWS = _SIZES + SIZE_WORDS
SCRATCH_WORDS = _ROWS + 2 * _TABLE + NOTES * MAX_COLUMNS


def inspector(program: Any, words: Any, scratch: Any) -> None:
    """Put the first hazard that holds in the first word of `scratch`. A group of one is scalar."""
    rows = scratch[_ROWS:SCRATCH_WORDS].reshape(2 * MAX_ROWS + NOTES, MAX_COLUMNS)
    problem = (rows, scratch[_COLUMNS:], scratch[_CHOICES:], scratch[_SIZES:])
    room = (rows[MAX_ROWS:], rows[2 * MAX_ROWS :])
    scratch[group.id()] = first_hazard(program, words, scratch, problem, room)


INSPECTOR = Declaration(
    cast(FunctionType, inspector), Options(group=(1,), checks=False, independent=True), {}
)
# It bypasses `dispatch`, since it runs in the middle of another launch and is no row of a profile.
_planner = functools.cache(Planner)


def first_hazard_natively(program: Sequence[int], words: Sequence[int]) -> int:
    arguments = (np.asarray(program), np.asarray(words), np.empty(SCRATCH_WORDS, np.int64))
    while _planner().attempt(1, *arguments):
        _planner().add_plan(BoundLaunch(INSPECTOR, (1,), arguments, registry.device("cpu")))
    return int(arguments[-1][0])
