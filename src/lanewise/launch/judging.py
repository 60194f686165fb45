"""The judge of `abi.sharing` as a kernel, for frequent use and for exported libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.abi.sharing.feasibility import MAX_CLAUSES, MAX_COLUMNS, MAX_ROWS, NOTES
from lanewise.abi.sharing.inspector import MAX_VALUES, MAX_VARIABLES, SIZE_WORDS, first_hazard
from lanewise.language import group
from lanewise.launch.kernel import kernel

# How the scratch memory is divided.
_TABLE = MAX_ROWS * MAX_COLUMNS
_COLUMNS = MAX_VALUES
_CHOICES = _COLUMNS + 2 * MAX_VARIABLES
_SIZES = _CHOICES + MAX_CLAUSES
_ROWS = _SIZES + SIZE_WORDS
SCRATCH_WORDS = _ROWS + 2 * _TABLE + NOTES * MAX_COLUMNS


@kernel(device="cpu", group=1, checks=False, independent=True)
def judging(program: Any, words: Any, scratch: Any) -> None:
    """Leaves its answer in the first word of the scratch memory. A group of one has one lane."""
    rows = scratch[_ROWS:SCRATCH_WORDS].reshape(2 * MAX_ROWS + NOTES, MAX_COLUMNS)
    problem = (rows, scratch[_COLUMNS:], scratch[_CHOICES:], scratch[_SIZES:])
    room = (rows[MAX_ROWS:], rows[2 * MAX_ROWS :])
    scratch[group.id()] = first_hazard(program, words, scratch, problem, room)


def judge_natively(program: Sequence[int], words: Sequence[int]) -> int:
    scratch = np.empty(SCRATCH_WORDS, np.int64)
    judging[1](np.asarray(program), np.asarray(words), scratch)
    return int(scratch[0])
