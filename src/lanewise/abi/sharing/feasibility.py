"""Decides whether linear constraints have a solution in integers.

Equalities are removed by Euclid's algorithm on the columns, and inequalities by Fourier-Motzkin
elimination, tightened to integers. Where that is not exact, a bounded search looks for a solution.

This is plain Python that is also valid in a kernel. The compiler runs it on lists, and a launcher
that needs it often, or an exported library, runs it compiled. Every number stays below `LIMIT`, so
both give the same answers.
"""

import math
from typing import Any

NO, YES, UNKNOWN = range(3)

# A row says that `row[CONSTANT] + sum(row[c] * x[c])`, over the columns from FIRST, is 0 if its
# state is EQUAL, and at least 0 if it is LIVE. Any state from 0 up is the step that retired it.
STATE, CLAUSE, CHOICE, CONSTANT, FIRST = range(5)
EQUAL, LIVE, DROPPED = -1, -2, -3
# The rows of a clause count only where their choice is taken. These rows are in no clause.
ALWAYS = -1
# While solving, a row's clause is replaced by a hash of its coefficients.
_HASH = CLAUSE

MAX_ROWS, MAX_COLUMNS, MAX_CLAUSES = 192, 48, 32
LIMIT = 1 << 48
# The rows of `notes`.
_ORDER, _VALUE, _HIGHEST, _TAKEN = range(4)
NOTES = 4

_MAX_SYSTEMS = 300
_MAX_TRIALS = 300


def satisfiable(given: Any, count: int, width: int, choices: Any, clauses: int, room: Any) -> int:
    """Whether the rows hold together for some choice in each clause.

    Clause k has `choices[k]` alternatives. `room` is scratch memory: MAX_ROWS rows, and NOTES rows
    of MAX_COLUMNS.
    """
    rows, notes = room
    taken, depth, answer = notes[_TAKEN], 0, NO
    for _ in range(_MAX_SYSTEMS):
        used = 0
        for r in range(count):
            row = given[r]
            clause = row[CLAUSE]
            if clause == ALWAYS or (clause < depth and row[CHOICE] == taken[clause]):
                copy = rows[used]
                for c in range(width):
                    copy[c] = row[c]
                used += 1
        found = _solve(rows, used, width, notes)
        if found != NO and depth < clauses:
            taken[depth] = 0
            depth += 1
            continue
        if found == YES:
            return YES
        answer = max(answer, found)
        while depth and taken[depth - 1] + 1 >= choices[depth - 1]:
            depth -= 1
        if not depth:
            return answer
        taken[depth - 1] += 1
    return UNKNOWN


def _solve(rows: Any, count: int, width: int, notes: Any) -> int:
    steps, first_inexact, tidied = 0, -1, 0
    while True:
        found = YES
        for r in range(count):
            if found == YES and rows[r][STATE] == EQUAL:
                found, tidied = _substitute(rows, count, width, r), 0
        if found != YES:
            return found
        found = _tidy(rows, tidied, count, width)
        if found == NO:
            return NO
        tidied = count
        if found == EQUAL:
            continue
        column, is_exact = _cheapest(rows, count, width)
        if not column:
            return (
                YES
                if first_inexact < 0
                else _search(rows, count, width, notes, first_inexact, steps)
            )
        if not is_exact and first_inexact < 0:
            first_inexact = steps
        count = _project(rows, count, width, column, steps)
        if not count:
            return UNKNOWN
        notes[_ORDER][steps] = column
        steps += 1


def _substitute(rows: Any, count: int, width: int, which: int) -> int:
    """Change the variables until an equality says that one of them is zero, and drop that one."""
    equality = rows[which]
    while True:
        pivot, terms = 0, 0
        for c in range(FIRST, width):
            if equality[c]:
                terms += 1
                if not pivot or abs(equality[c]) < abs(equality[pivot]):
                    pivot = c
        for c in range(CONSTANT, width if pivot else 0):
            times = equality[c] // equality[pivot]
            if times and c != pivot and not _subtract_column(rows, count, c, times, pivot):
                return UNKNOWN
        if terms <= 1:
            break
    if equality[CONSTANT]:
        return NO
    for r in range(count if pivot else 0):
        rows[r][pivot] = 0
    equality[STATE] = DROPPED
    return YES


def _subtract_column(rows: Any, count: int, column: int, times: int, other: int) -> bool:
    most = LIMIT // abs(times)
    for r in range(count):
        row = rows[r]
        if row[other] and row[STATE] != DROPPED:
            if abs(row[other]) > most:
                return False
            row[column] -= times * row[other]
            if abs(row[column]) > LIMIT:
                return False
    return True


def _tidy(rows: Any, start: int, count: int, width: int) -> int:
    """Tighten the rows from `start`, and compare parallel ones. EQUAL if two are an equality."""
    found = YES
    for r in range(start, count):
        row = rows[r]
        if row[STATE] != LIVE:
            continue
        divisor, total = 0, 0
        for c in range(FIRST, width):
            if row[c]:
                divisor = math.gcd(divisor, row[c])
                total += row[c] * (c * c % 251)
        if not divisor:
            if row[CONSTANT] < 0:
                return NO
            row[STATE] = DROPPED
            continue
        for c in range(CONSTANT, width if divisor > 1 else 0):
            row[c] //= divisor
        row[_HASH] = total = total // divisor
        for s in range(r):
            other = rows[s]
            if other[STATE] != LIVE or abs(other[_HASH]) != abs(total):
                continue
            if _is_multiple(row, other, 1, width):
                row[CONSTANT] = min(row[CONSTANT], other[CONSTANT])
                other[STATE] = DROPPED
            elif _is_multiple(row, other, -1, width):
                if row[CONSTANT] + other[CONSTANT] < 0:
                    return NO
                if row[CONSTANT] + other[CONSTANT] == 0:
                    other[STATE] = found = EQUAL
    return found


def _is_multiple(row: Any, other: Any, sign: int, width: int) -> bool:
    c = FIRST
    while c < width and row[c] == sign * other[c]:
        c += 1
    return c == width


def _cheapest(rows: Any, count: int, width: int) -> tuple[int, bool]:
    """The column to project away, or 0. That is exact if all its bounds on one side are units."""
    best, least, inexact = 0, 0, MAX_ROWS * MAX_ROWS
    for c in range(FIRST, width):
        below = above = 0
        unit_below = unit_above = True
        for r in range(count):
            factor = rows[r][c]
            if factor and rows[r][STATE] == LIVE:
                if factor > 0:
                    below, unit_below = below + 1, unit_below and factor == 1
                else:
                    above, unit_above = above + 1, unit_above and factor == -1
        cost = below * above + (0 if unit_below or unit_above else inexact)
        if below + above and (not best or cost < least):
            best, least = c, cost
            if not cost:
                break
    return best, least < inexact


def _project(rows: Any, count: int, width: int, column: int, step: int) -> int:
    """Add what each pair of a column's bounds implies. Gives the new count, or 0 past a limit."""
    made = count
    for r in range(count):
        lower = rows[r]
        for s in range(count if lower[STATE] == LIVE and lower[column] > 0 else 0):
            upper = rows[s]
            if upper[STATE] != LIVE or upper[column] >= 0:
                continue
            if made == MAX_ROWS:
                return 0
            common, new = math.gcd(lower[column], upper[column]), rows[made]
            a, b = -upper[column] // common, lower[column] // common
            most_lower, most_upper = LIMIT // 2 // a, LIMIT // 2 // b
            for c in range(CONSTANT, width):
                if abs(lower[c]) > most_lower or abs(upper[c]) > most_upper:
                    return 0
                new[c] = a * lower[c] + b * upper[c]
            new[STATE] = LIVE
            made += 1
    for r in range(count):
        if rows[r][STATE] == LIVE and rows[r][column]:
            rows[r][STATE] = step
    return made


def _search(rows: Any, count: int, width: int, notes: Any, first: int, steps: int) -> int:
    """Give the projected variables values, last first. Those before step `first` have one."""
    order, values, highest = notes[_ORDER], notes[_VALUE], notes[_HIGHEST]
    failure = NO
    for c in range(FIRST, width):
        values[c] = highest[c] = 0
    for step in range(steps):
        highest[order[step]] = 1
    for r in range(count):
        for c in range(FIRST, width if rows[r][STATE] >= first else 0):
            if rows[r][c] and not highest[c]:  # a free variable, which is tried only at zero
                failure = UNKNOWN
    step = steps - 1
    for _ in range(_MAX_TRIALS):
        if step < first:
            return YES
        column = order[step]
        low, high = -2 * LIMIT, 2 * LIMIT
        for r in range(count):
            row = rows[r]
            if row[STATE] == step:
                rest = row[CONSTANT]
                for c in range(FIRST, width):
                    if row[c] and c != column:
                        if abs(values[c]) > LIMIT // abs(row[c]):
                            return UNKNOWN
                        rest += row[c] * values[c]
                if row[column] > 0:
                    low = max(low, -(rest // row[column]))
                elif row[column] < 0:
                    high = min(high, rest // -row[column])
        if low == -2 * LIMIT:
            low, failure = min(high, 0) - 8, UNKNOWN
        values[column], highest[column] = low, high
        while step < steps and values[order[step]] > highest[order[step]]:
            step += 1
            if step < steps:
                values[order[step]] += 1
        if step == steps:
            return failure
        step -= 1
    return UNKNOWN
