import operator
import random

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import gather, grouped


def mask(lanes):
    return sum(1 << lane for lane in lanes)


@pytest.fixture(params=[32, 64])
def width(request, monkeypatch):
    monkeypatch.setattr(lw.device("python"), "warp_size", request.param)
    return request.param


def test_warps_are_runs_of_the_group(width):
    def describe(i):
        return lw.warp.size(), lw.warp.id(), lw.warp.lane(), lw.warp.active()

    for i, actual in enumerate(gather(describe, 140, 70)):
        warp, lane = divmod(i % 70, width)
        assert actual == (width, warp, lane, mask(range(min(width, 70 - warp * width))))
        assert type(actual[3]) is np.uint64


def test_shuffles(width):
    def exchange(i):
        w = lw.warp
        return (
            *(w.shuffle(i, 3), w.shuffle(i, -1), w.shuffle(i, width), w.first(i)),
            *(w.shuffle_up(i, 2), w.shuffle_down(i, 2), w.shuffle_xor(i, 5)),
        )

    for i, actual in enumerate(gather(exchange, 128, 128)):
        base, lane = i - i % width, i % width
        up, down = i - 2 if lane >= 2 else i, i + 2 if lane + 2 < width else i
        assert actual == (base + 3, i, i, base, up, down, i ^ 5)


def test_votes_and_matches():
    def vote(i):
        w = lw.warp
        zero = -0.0 if i else 0.0
        votes = w.ballot(i % 2), w.any(i == 3), w.all(i < 3)
        return *votes, w.match_any((i % 3, 1)), w.match_all(np.nan), w.match_all(zero)

    assert gather(vote, 6, 6) == [
        (0b101010, True, False, 0b1001 << i % 3, True, False) for i in range(6)
    ]


def test_branches_part_lanes_and_rejoin_them():
    def branch(i):
        if i % 2:
            inside = lw.warp.shuffle_down(i, 1), lw.warp.scan(i, operator.add)
        else:
            inside = lw.warp.active()
        return inside, lw.warp.active()

    assert gather(branch, 4, 4) == [(5, 15), ((1, 1), 15), (5, 15), ((3, 4), 15)]


def test_lanes_of_different_calls_are_apart_and_rejoin_after_an_early_return():
    def here(leave):
        if leave:
            return 0
        return lw.warp.active()

    def call(i):
        return (here(False) if i < 2 else here(i == 2)), here(False)

    assert gather(call, 4, 4) == [(3, 15), (3, 15), (0, 15), (8, 15)]


def test_a_ballot_before_break_sees_only_that_round():
    def leave(i):
        k = 0
        while True:
            if k == i % 3:
                seen = lw.warp.active()
                break
            k += 1
        return seen, lw.warp.active()

    assert gather(leave, 6, 6) == [(0b1001 << i % 3, 63) for i in range(6)]


def test_continue_rejoins_at_the_loop_test():
    def skip(i):
        seen, k = [], 0
        while seen.append(lw.warp.active()) or k < 2:
            k += 1
            if i == k:
                continue
            seen.append(lw.warp.active())
        return seen

    assert gather(skip, 3, 3) == [[7, 5, 7, 3, 7], [7, 7, 3, 7], [7, 5, 7, 7]]


def test_rounds_of_generator_expressions_and_one_line_loops():
    def count(i):
        nested = sum(lw.warp.active() for j in range(2) for k in range(i + 1) if j != k)
        single = 0
        for k in range(2): single += lw.warp.active() if k == i else 0  # fmt: skip  # noqa: E701
        return nested, single

    assert gather(count, 2, 2) == [(3, 1), (2 + 3, 2)]


def test_a_loop_without_source_is_refused():
    scope = {"lw": lw}
    exec("def vote():\n for _ in range(2):\n  lw.warp.active()", scope)
    with pytest.raises(lw.CompileError, match="needs the source of vote"):
        grouped(2)(scope["vote"])[2]()


def random_block(rng, depth, in_loop):
    """Statements that log who is there. `path` spells out the rounds, for the oracle."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        site, kind = rng.getrandbits(30), rng.choice("liifwx" if depth else "lx")
        test, log = f"coin(i, {site}, path)", f"log(i, {site}, path, lw.warp.active())"
        inner = [] if kind in "lx" else random_block(rng, depth - 1, in_loop or kind in "fw")
        if kind == "l":
            lines.append(log)
        elif kind == "x":
            exits = ["break", "continue"] if in_loop else ["return"]
            lines += [f"if {test} and {test.replace('path', '[*path, 0]')}:"]
            lines += [f" {log}", f" {rng.choice(exits)}"]
        else:
            head = {
                "i": [f"if {test}:"],
                "f": ["path.append(0)", f"for _ in range(1 + 2 * {test}):", " path[-1] += 1"],
                "w": ["path.append(0)", f"while {log} or path[-1] < 2 + i % 2:", " path[-1] += 1"],
            }[kind]
            lines += head + [f" {line}" for line in inner]
            if kind == "i":
                lines += ["else:"] + [f" {line}" for line in random_block(rng, depth - 1, in_loop)]
            else:
                lines += ["else:", f" log(i, -{site}, path[:-1], lw.warp.active())", "path.pop()"]
    return lines


@pytest.mark.parametrize("seed", range(40))
def test_random_control_flow(seed, tmp_path):
    """Lanes are together when they log the same site in the same rounds."""
    logged = {}

    def log(i, site, path, active):
        logged.setdefault((site, *path), {})[i] = active

    def coin(*key):
        return random.Random(repr(key)).random() < 0.5

    body = ["log(i, 0, path, lw.warp.active())", *random_block(random.Random(seed), 3, False)]
    file = tmp_path / "program.py"
    file.write_text("def program(i):\n path = []\n" + "".join(f" {line}\n" for line in body))
    scope = {"lw": lw, "log": log, "coin": coin}
    exec(compile(file.read_text(), str(file), "exec"), scope)
    gather(scope["program"], 8, 8)
    for lanes in logged.values():
        assert set(lanes.values()) == {mask(lanes)}
