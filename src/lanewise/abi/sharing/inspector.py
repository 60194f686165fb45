"""The inspector: run-time dependence tests, on the words of a launch, before the kernel runs.

Like `feasibility`, it can be compiled. Bundles store its programs, so their format must not change.
A program is integers. A list is its length and then its items, and "at" means a position.

    program   the number of words, of variables, at the arrays, at the steps, at the tests
    array     first word, rank, item size
    step      an operation and two operands. Its value is numbered after the words and earlier steps
    test      when it applies, what makes it hold, the widest scope that two threads share, at two
              accesses, at a list of clauses over both threads
    access    its array or -1, its size, at its offset, at a list of its subscripts, at its clauses
    clause    a list of alternatives, each a list of constraints: EQUAL or LIVE, and at a form
    form      the value that is its constant, and a list of terms: variable, scope, value
"""

from typing import Any

from lanewise.abi.sharing.feasibility import (
    ALWAYS,
    CHOICE,
    CLAUSE,
    CONSTANT,
    DROPPED,
    EQUAL,
    FIRST,
    LIMIT,
    LIVE,
    MAX_CLAUSES,
    MAX_COLUMNS,
    MAX_ROWS,
    NO,
    NOTES,
    STATE,
    UNKNOWN,
    YES,
    satisfiable,
)
from lanewise.abi.sharing.hazards import OVERLAPS

WORDS, VARIABLES, ARRAYS, STEPS, TESTS = range(5)
ARRAY_WORDS, STEP_WORDS, TEST_WORDS = 3, 3, 6
# When a test applies: if the value numbered `when` is not zero, or else to every launch, or to
# those in which the two accesses' arrays overlap.
EVERY_LAUNCH, OVERLAPPING = -1, -2
# What makes a test hold: that it applies; that the dependence may occur; that it does.
APPLIES, POSSIBLE, CERTAIN = range(3)
# A variable of the second thread in a clause over both has its scope raised by this.
SECOND = 4

NUMBER, ADD, MUL, FLOORDIV, MIN, MAX, AND, OR, XOR, SHL, LT, REQUIRE = range(12)
# These compare the bits of two doubles, as floats.
FLOAT_LT, FLOAT_LE = range(12, 14)
_MAGNITUDE, _INFINITY = (1 << 63) - 1, 0x7FF << 52
# What a step gives if its value is too large, or is not defined.
UNDEFINED = -(1 << 62)
MAX_VALUES, MAX_VARIABLES = 2048, 512
# A launch solves at most so many problems, and takes the rest to be undecided.
_MAX_PROBLEMS = 2000
# Of the problem that is being written: its rows, columns and clauses, whether it is too big, and
# whether a constraint has been left out, so that only an answer of NO can be trusted.
_ROWS, _WIDTH, _CLAUSES, _FAILED, _RELAXED = range(5)
SIZE_WORDS = 5


def first_hazard_in_python(program: Any, words: Any) -> int:
    def table(rows: int) -> list[list[int]]:
        return [[0] * MAX_COLUMNS for _ in range(rows)]

    values, columns = [0] * MAX_VALUES, [0] * (2 * MAX_VARIABLES)
    problem = (table(MAX_ROWS), columns, [0] * MAX_CLAUSES, [0] * SIZE_WORDS)
    return first_hazard(program, words, values, problem, (table(MAX_ROWS), table(NOTES)))


def first_hazard(program: Any, words: Any, values: Any, problem: Any, room: Any) -> int:
    """The position of the first test that holds, or -1. The last three arguments are scratch."""
    count = program[WORDS]
    for k in range(count):
        values[k] = words[k]
    for k in range(program[program[STEPS]]):
        at = program[STEPS] + 1 + k * STEP_WORDS
        code, a, b = program[at], program[at + 1], program[at + 2]
        values[count + k] = a if code == NUMBER else compute(code, values[a], values[b])
    budget = _MAX_PROBLEMS
    for k in range(program[program[TESTS]]):
        at = program[TESTS] + 1 + k * TEST_WORDS
        when, want = program[at], program[at + 1]
        if when >= 0 and not values[when]:
            continue
        if when == OVERLAPPING:
            first, second = program[program[at + 3]], program[program[at + 4]]
            if not (values[OVERLAPS] and _overlap(program, values, first, second)):
                continue
        found = UNKNOWN
        if want != APPLIES and budget:
            budget -= 1
            found = _depends(program, at, values, problem, room)
        if found == YES or (found == UNKNOWN and want != CERTAIN):
            return k
    return -1


def compute(code: int, a: int, b: int) -> int:
    if code >= FLOAT_LT:
        return _compare_floats(code, a, b)
    if UNDEFINED in (a, b):
        return UNDEFINED
    if code == LT:
        return int(a < b)
    if code in (MIN, MAX):
        return min(a, b) if code == MIN else max(a, b)
    if code in (AND, OR, XOR):
        return a & b if code == AND else a | b if code == OR else a ^ b
    if code == REQUIRE:
        return a if b else UNDEFINED
    if code == SHL:
        if not 0 <= b < 48:
            return UNDEFINED
        code, b = MUL, 1 << b
    if not (-LIMIT <= a <= LIMIT and -LIMIT <= b <= LIMIT):
        return UNDEFINED
    if code == MUL:
        return a * b if abs(a) <= LIMIT // max(abs(b), 1) else UNDEFINED
    return a + b if code == ADD else a // b if b else 0


def _compare_floats(code: int, a: int, b: int) -> int:
    if max(a & _MAGNITUDE, b & _MAGNITUDE) > _INFINITY:
        return 0
    a, b = a if a >= 0 else -(a & _MAGNITUDE), b if b >= 0 else -(b & _MAGNITUDE)
    return int(a < b or (a == b and code == FLOAT_LE))


def _span(program: Any, values: Any, array: int) -> tuple[int, int]:
    at = program[ARRAYS] + array * ARRAY_WORDS
    word, rank = program[at], program[at + 1]
    low, high = values[word], values[word] + program[at + 2]
    for axis in range(word + 1, word + 1 + rank):
        if not values[axis]:
            return 0, 0
        reach = (values[axis] - 1) * values[axis + rank]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def _overlap(program: Any, values: Any, first: int, second: int) -> bool:
    """Whether two arrays may overlap. One may overlap itself if an axis steps within the others."""
    if first != second:
        (low, high), (start, end) = _span(program, values, first), _span(program, values, second)
        return low < end and start < high
    at = program[ARRAYS] + first * ARRAY_WORDS
    word, rank = program[at], program[at + 1]
    for axis in range(word + 1, word + 1 + rank):
        stride, inner = abs(values[axis + rank]), program[at + 2]
        for other in range(word + 1, word + 1 + rank):
            if other != axis and values[other] > 1 and abs(values[other + rank]) <= stride:
                inner += (values[other] - 1) * abs(values[other + rank])
        if values[axis] > 1 and stride < inner:
            return True
    return False


def _depends(program: Any, test: int, values: Any, problem: Any, room: Any) -> int:
    """Whether two threads touch the same bytes, one by each of a test's accesses."""
    rows, columns, choices, size = problem
    size[_ROWS], size[_WIDTH], size[_CLAUSES], size[_FAILED], size[_RELAXED] = 0, FIRST, 0, 0, 0
    for k in range(2 * program[VARIABLES]):
        columns[k] = 0
    shared, first, second = program[test + 2], program[test + 3], program[test + 4]
    axes, others = program[first + 3], program[second + 3]
    by_axis = program[test] != OVERLAPPING and program[axes] and program[others]
    for k in range(program[axes] if by_axis else 2):
        row = _new_row(problem, EQUAL if by_axis else LIVE, ALWAYS, 0)
        sign = 1 if by_axis or k else -1
        for side in range(2):
            at = (
                program[(others if side else axes) + 1 + k]
                if by_axis
                else program[(second if side else first) + 2]
            )
            if not _add(program, at, values, -sign if side else sign, side, shared, row, problem):
                size[_FAILED] = 1
        if not by_axis:  # each begins before the other ends
            gap = _start(program, values, first) - _start(program, values, second)
            row[CONSTANT] += sign * gap + program[(first if k else second) + 1] - 1
            size[_FAILED] |= abs(row[CONSTANT]) > LIMIT
    for part in range(3):
        at = program[test + 5] if part == 0 else program[(first if part == 1 else second) + 4]
        _add_clauses(program, at, values, int(part == 2), shared, problem)
    if size[_FAILED]:
        return UNKNOWN
    found = satisfiable(rows, size[_ROWS], size[_WIDTH], choices, size[_CLAUSES], room)
    return UNKNOWN if size[_RELAXED] and found != NO else found


def _start(program: Any, values: Any, access: int) -> int:
    array = program[access]
    return int(values[program[program[ARRAYS] + array * ARRAY_WORDS]] if array >= 0 else 0)


def _new_row(problem: Any, state: int, clause: int, choice: int) -> Any:
    rows, _, _, size = problem
    size[_FAILED] |= size[_ROWS] == MAX_ROWS
    size[_ROWS] = min(size[_ROWS] + 1, MAX_ROWS)
    row = rows[size[_ROWS] - 1]
    for c in range(MAX_COLUMNS):
        row[c] = 0
    row[STATE], row[CLAUSE], row[CHOICE] = state, clause, choice
    return row


def _add_clauses(program: Any, at: int, values: Any, side: int, shared: int, problem: Any) -> None:
    _, _, choices, size = problem
    for k in range(program[at]):
        clause, number = program[at + 1 + k], ALWAYS
        count = program[clause]
        if count > 1:
            size[_FAILED] |= size[_CLAUSES] == MAX_CLAUSES
            number = min(size[_CLAUSES], MAX_CLAUSES - 1)
            choices[number], size[_CLAUSES] = count, number + 1
        for choice in range(count):
            alternative = program[clause + 1 + choice]
            for place in range(alternative + 1, alternative + 1 + 2 * program[alternative], 2):
                row = _new_row(problem, program[place], number, choice)
                if not _add(program, program[place + 1], values, 1, side, shared, row, problem):
                    row[STATE], size[_RELAXED] = DROPPED, 1


def _add(
    program: Any, form: int, values: Any, sign: int, side: int, shared: int, row: Any, problem: Any
) -> bool:
    """Add a form to a row, unless one of its numbers is too large or is not defined."""
    _, columns, _, size = problem
    for k in range(-1, program[form + 1]):
        column, value = CONSTANT, values[program[form]]
        if k >= 0:
            at = form + 2 + 3 * k
            scope, value = program[at + 1], values[program[at + 2]]
            is_second = (side or scope >= SECOND) and scope % SECOND > shared
            name = 2 * program[at] + (1 if is_second else 0)
            if not columns[name]:
                size[_FAILED] |= size[_WIDTH] == MAX_COLUMNS
                columns[name] = min(size[_WIDTH], MAX_COLUMNS - 1)
                size[_WIDTH] = columns[name] + 1
            column = columns[name]
        if not -LIMIT // 4 < value < LIMIT // 4:
            return False
        row[column] += sign * value
    return True
