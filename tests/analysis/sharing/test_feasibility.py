"""The integer solver, against a search of every point."""

import itertools
import random

import numpy as np

from lanewise.abi.sharing import feasibility as f

BOX = 5


def solve(rows, choices=()):
    width = len(rows[0])
    room = [[0] * width for _ in range(f.MAX_ROWS)], [[0] * f.MAX_COLUMNS for _ in range(f.NOTES)]
    return f.satisfiable(rows, len(rows), width, choices, len(choices), room)


def problem(rng):
    count, reach = rng.randint(1, 4), rng.choice([1, 2, 3, 9])
    rows = [
        [f.LIVE, f.ALWAYS, 0, BOX, *(sign * (k == c) for c in range(count))]
        for k in range(count)
        for sign in (1, -1)
    ]
    choices = [rng.randint(2, 3) for _ in range(rng.randint(0, 2))]
    places = [(f.ALWAYS, 0)] * rng.randint(1, 4)
    places += [(clause, choice) for clause, n in enumerate(choices) for choice in range(n)]
    for clause, choice in places:
        state = f.EQUAL if rng.random() < 0.3 else f.LIVE
        factors = [rng.randint(-reach, reach) for _ in range(count)]
        rows.append([state, clause, choice, rng.randint(-12, 8), *factors])
    return rows, choices


def by_search(rows, choices):
    count = len(rows[0]) - f.FIRST
    points = np.indices([2 * BOX + 1] * count).reshape(count, -1) - BOX
    totals = [row[f.CONSTANT] + np.array(row[f.FIRST :]) @ points for row in rows]
    holds = [
        t == 0 if row[f.STATE] == f.EQUAL else t >= 0 for row, t in zip(rows, totals, strict=True)
    ]
    for taken in itertools.product(*map(range, choices)):
        wanted = [r[f.CLAUSE] == f.ALWAYS or r[f.CHOICE] == taken[r[f.CLAUSE]] for r in rows]
        if np.all([*itertools.compress(holds, wanted)], axis=0).any():
            return f.YES
    return f.NO


def test_an_answer_is_right_and_is_nearly_always_given():
    rng, answers = random.Random(1), []
    for _ in range(1500):
        rows, choices = problem(rng)
        answers.append(found := solve(rows, choices))
        assert found in (by_search(rows, choices), f.UNKNOWN), (rows, choices)
    assert answers.count(f.UNKNOWN) < 15
    assert min(answers.count(f.YES), answers.count(f.NO)) > 300


def test_numbers_that_would_overflow_leave_it_undecided():
    big = f.LIMIT // 8
    rows = [[f.LIVE, f.ALWAYS, 0, -1, big + 1, -big], [f.LIVE, f.ALWAYS, 0, -1, -big - 3, big + 5]]
    assert solve(rows) == f.UNKNOWN
