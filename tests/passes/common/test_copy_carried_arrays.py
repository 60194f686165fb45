import numpy as np

import lanewise as lw
from tests.passes.support import compiled, find, leaves_alone, run, text, when

PASS = "copy_carried_arrays"


def loop(before="", inside="", after="", onward="%new", count="i64(1)", read="%p"):
    return f"""
    %first: private = allocate [4] {count}
    store %first, f32(1)
    {before}
    loop ^l %first as (%p: private) {{
      %done: bool = load %y
      {when("%done", "exit ^l")}
      %new: private = allocate [4] {count}
      %moved: private = address %p, %n, i64(4)
      %item: f32 = load {read}
      store %new, %item
      store %x, %item
      {inside}
      continue ^l {onward}
    }}
    {after}"""


READ_FIRST = "%old: f32 = load %first\nstore %x, %old"


def test_a_carried_array_is_copied_into_one_of_the_loops_own():
    assert text(run(PASS, loop())) == text(f"""
    %first: private = allocate [4] i64(1)
    store %first, f32(1.0)
    %own: private = allocate [4] i64(1)
    %0: f32 = load %first
    store %own, %0
    loop ^l {{
      %done: bool = load %y
      {when("%done", "exit ^l")}
      %new: private = allocate [4] i64(1)
      %item: f32 = load %own
      store %new, %item
      store %x, %item
      %1: f32 = load %new
      store %own, %1
      continue ^l
    }}""")


def test_a_source_that_is_still_alive_is_copied_only_if_it_never_changes():
    assert not find(run(PASS, loop(after=READ_FIRST)), "loop")[0].params
    assert leaves_alone(PASS, loop(inside="store %p, f32(2)", after=READ_FIRST))
    assert leaves_alone(PASS, loop(inside="store %first, f32(2)"))


def test_a_view_is_not_copied():
    assert leaves_alone(PASS, loop(onward="%moved", count="i64(4)"))


def test_an_array_that_could_not_be_in_registers_is_not_copied():
    assert leaves_alone(PASS, loop(count="%n"))
    assert leaves_alone(PASS, loop(count="i64(40)", read="%moved"))


def test_a_choice_between_arrays_becomes_a_choice_of_what_to_copy():
    body = """
    %a: private = allocate [4] i64(1)
    %b: private = allocate [4] i64(1)
    %c: bool = load %y
    %either: private = select %c, %a, %b
    %item: f32 = load %either
    store %x, %item
    """
    after = run(PASS, body)
    assert not find(after, "select") and len(find(find(after, "if"), "store")) == 2


def test_a_state_that_starts_as_an_arguments_row_ends_in_registers():
    def advance(states, step, rounds):
        x = states[lw.index()]
        previous = np.zeros(4)
        for _ in range(rounds):
            previous, x = x, step @ x + previous
        states[lw.index()] = x

    optimised = compiled(advance, np.zeros((9, 4)), np.eye(4), 3).ir("optimised")
    assert "private" not in optimised and "mul" in optimised
