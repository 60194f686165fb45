"""What kernels with groups may not do, what they may, and how they fail."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import Snippet, row_id

pytestmark = pytest.mark.may_use_64_bits

SIZE, THREADS = 37, 74
HELPERS = """
def wait():
    lw.group.barrier()  # waits

def wait_unless(flag):
    if flag:  # leaves
        return
    lw.group.barrier()  # waits too
"""


def grouped(body, definitions="", **arguments):
    """`x` counts the threads, `y` is for results, and `t` is the thread within its group."""
    usual = dict(x=np.arange(THREADS, dtype=lw.i32), y=np.zeros(THREADS, lw.i32), n=3)
    return Snippet(f"t = lw.group.thread()\n{body}", usual | arguments, definitions)


def run(snippet, device, **options):
    snippet.launch(device, THREADS, group=SIZE, **options)
    return snippet.arguments["y"]


def numbers_in(error):
    return {int(number) for number in re.findall(r"(?<![\w.])-?\d+", str(error).replace(",", ""))}


# The operation that only some threads reach is `here`, and the condition to blame is `why`.
NOT_REACHED = [
    "if t < 5:  # why\n    lw.group.barrier()  # here",
    "if i >= n:  # why\n    return\nlw.group.barrier()  # here",
    "if x[i] % 2:  # why\n    pass\nelse:\n    y[i] = lw.group.reduce(t, max)  # here",
    "if n:\n    if lw.warp.id():  # why\n        y[i] = lw.group.scan(t, max)  # here",
    "if lw.warp.any(t == 0):  # why\n    y[i] = lw.group.broadcast(t, 0)  # here",
    "if lw.group.scan(1, operator.add) > 3:  # why\n    lw.group.barrier()  # here",
    "if lw.atomic.add(y, 0, 1):  # why\n    lw.group.barrier()  # here",
    "for k in range(t):  # why\n    lw.group.barrier()  # here",
    "for k in range(t, 40, 37):  # why\n    lw.group.barrier()  # here",
    "while t < 3:  # why\n    t += 1\n    lw.group.barrier()  # here",
    "for k in range(n):\n    lw.group.barrier()  # here\n    if t == k:  # why\n        break",
    "for k in range(n):\n    if t == k:  # why\n        continue\n    lw.group.barrier()  # here",
    "for k in range(n):\n    if t == k:  # why\n        return\nlw.group.barrier()  # here",
    "for k in x[:n]:\n    if t == k:  # why\n        break\nelse:\n    lw.group.barrier()  # here",
    "m = 0\nif t:\n    m = n\nif m:  # why\n    lw.group.barrier()  # here",
    "m = 0\nwhile m < t:\n    m += 1\nif m > 1:  # why\n    lw.group.barrier()  # here",
    "a = lw.local(1, lw.i32)\na[0] = t\nif a[0]:  # why\n    lw.group.barrier()  # here",
]


@pytest.mark.parametrize("body", NOT_REACHED, ids=row_id)
def test_an_operation_that_some_threads_miss_is_refused(body, device):
    snippet = grouped(body)
    with pytest.raises(lw.CompileError, match="not reached by every thread") as caught:
        run(snippet, device)
    message = str(caught.value)
    assert snippet.is_named_in(message), message
    assert re.search(r"lw\.group\.\w+\(\)", message)[0][:-1] in snippet.text.split("def kernel")[1]


@pytest.mark.parametrize("body", NOT_REACHED, ids=row_id)
def test_the_refusal_names_the_condition_and_the_rewrite(body, compiled_device):
    snippet = grouped(body)
    with pytest.raises(lw.CompileError, match=r"[Gg]uard") as caught:
        run(snippet, compiled_device)
    assert f"at line {snippet.line('why')}," in str(caught.value)
    assert snippet.text.splitlines()[snippet.line("why") - 1].strip() in str(caught.value)


@pytest.mark.parametrize("vote", ["any", "all"])
def test_a_vote_that_short_circuiting_skips_is_refused_by_its_name(vote, device):
    with pytest.raises(lw.CompileError, match=rf"lw\.group\.{vote}\(\) is not reached"):
        run(grouped(f"y[i] = t > 3 and lw.group.{vote}(x[i])"), device)


@pytest.mark.parametrize(
    ("body", "operation", "cause"),
    [("if t:  # why\n    wait()", "waits", "why"), ("wait_unless(t)", "waits too", "leaves")],
    ids=row_id,
)
def test_a_barrier_in_a_helper_is_held_to_the_same_rule(body, operation, cause, compiled_device):
    snippet = grouped(body, HELPERS)
    with pytest.raises(lw.CompileError) as caught:
        run(snippet, compiled_device)
    assert snippet.is_named_in(str(caught.value), operation), caught.value
    assert f"at line {snippet.line(cause)}," in str(caught.value)


# Each has a hole for a group operation, which every thread reaches.
REACHED = [
    "if n > 2:\n    {}",
    "if len(x) > lw.group.size() and lw.grid.size() and lw.group.count():\n    {}",
    "if lw.group.id() < n:\n    {}",
    "if x[n] + x[lw.group.id()]:\n    {}",
    "if lw.group.broadcast(t, 5):\n    {}",
    "if lw.group.reduce((t, 1), lambda a, b: b)[0]:\n    {}",
    "if lw.group.any(t == 36) and not lw.group.all(t):\n    {}",
    "s = lw.group.shared(37, lw.i32)\ns[t] = t\nlw.group.barrier()\nif s[n]:\n    {}",
    "for k in x[:n]:\n    {}",
    "for k in range(lw.group.id() + 1):\n    if t % 2:\n        y[i] = 0\n    {}",
    "while True:\n    {}\n    if n:\n        break",
    "match n:\n    case 3:\n        {}",
    "for k in range(t):\n    if k == 5:\n        break\n{}",
    "for k in range(n):\n    {}\n    if t == k:\n        continue\n    x[i] += 1",
    "if n > 3:\n    return\n{}\nif t:\n    return\nx[i] = 0",
    "wait_unless(n)\nwait_unless(0)\n{}",
    "assert x[i] >= 0\n{}",
    "if x[i] < 0:\n    raise ValueError('negative')\n{}",
    "for k in range(n):\n    {}\n    if t > 99:\n        assert False",
    "if t >= 0:\n    m = n\nelse:\n    raise ValueError('negative')\nif m:\n    {}",
    "if x[i] >= 0:\n    {}\nelse:\n    raise ValueError('negative')",
]


@pytest.mark.parametrize("body", REACHED, ids=row_id)
def test_an_operation_that_every_thread_reaches_is_accepted(body, device):
    snippet = grouped(body.format("y[i] = lw.group.reduce(i, max)"), HELPERS)
    assert run(snippet, device).tolist() == [36] * SIZE + [73] * SIZE


@pytest.mark.parametrize(
    "call",
    [
        "broadcast(x[i], 36 - t)",
        "reduce(x[i], lambda a, b: (a + b) % (t + 1))",
        "scan(x[i], lambda a, b: min(a + b, t))",
    ],
    ids=row_id,
)
def test_a_group_must_agree_on_the_source_and_the_operator(call, compiled_device):
    snippet = grouped(f"y[i] = lw.group.{call}  # here")
    with pytest.raises(lw.CompileError, match="the same in every thread") as caught:
        run(snippet, compiled_device)
    assert snippet.is_named_in(str(caught.value))


def place_in_two_dimensions(y):
    y[lw.index2()] = lw.group.thread(1)


@pytest.mark.parametrize(("shape", "numbers"), [((9, 12), {9, 4}), ((8, 13), {13, 6})])
def test_a_shape_must_be_whole_groups(shape, numbers, device):
    kernel, y = lw.kernel(place_in_two_dimensions, device=device, group=(4, 6)), np.zeros((20, 20))
    kernel[8, 6](np.zeros((20, 20)))
    with pytest.raises(ValueError, match=r"lw\.round_up") as caught:
        kernel[shape](y)
    assert numbers <= numbers_in(caught.value)
    assert not y.any()
    rows, columns = lw.round_up(shape, (4, 6))
    kernel[rows, columns](y)
    assert y.sum() == rows * columns // 6 * sum(range(6))


def test_a_kernel_that_ignores_its_groups_may_have_any_shape(device):
    snippet = Snippet("y[i] = 1", dict(y=np.zeros(THREADS, lw.i32)))
    snippet.launch(device, 50, group=SIZE)
    assert snippet.arguments["y"].sum() == 50


def test_an_empty_shape_runs_no_group(device):
    snippet = grouped("lw.group.barrier()\ny[0] = 1")
    snippet.launch(device, 0, group=SIZE)
    assert not snippet.arguments["y"].any()


@pytest.mark.parametrize("call", ["lw.group.barrier()", "lw.warp.lane()", "lw.warp.size()"])
def test_groups_and_warps_need_a_group_size(call, device):
    with pytest.raises(ValueError, match="group="):
        Snippet(call, {}).launch(device)


def test_too_large_a_group_is_refused_with_both_sizes(device):
    limit = lw.device(device).max_group
    kernel = lw.kernel(place_in_two_dimensions, device=device, group=(2, limit // 2 + 1))
    with pytest.raises(ValueError, match="group") as caught:
        kernel[2, limit // 2 + 1](np.zeros((2, limit)))
    assert {limit + 2, limit} <= numbers_in(caught.value)


def test_a_group_has_the_rank_of_the_launch(device):
    with pytest.raises(TypeError, match="rank"):
        lw.kernel(place_in_two_dimensions, device=device, group=4)[4, 4](np.zeros((4, 4)))


def two_arrays(first, second):
    body = f"a, b = lw.group.shared({first}, lw.i32), lw.group.shared({second}, lw.i32)\n"
    body += "a[len(a) - 1 - t], b[len(b) - 1 - t] = 1, t\nlw.group.barrier()\ny[i] = a[-1] + b[-3]"
    return body


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("sizes", [("100", "{}"), ("100", "m"), ("n", "m"), ("m", "100")], ids=str)
def test_shared_memory_has_a_limit(sizes, checks, device):
    limit = lw.device(device).max_shared

    def launch(length):
        body = two_arrays(*(size.format(length) for size in sizes))
        return run(grouped(body, n=100, m=length), device, checks=checks)

    assert (launch(limit // 4 - 100) == 3).all()
    with pytest.raises(ValueError, match="shared memory") as caught:
        launch(limit // 4 - 99)
    assert {limit + 4, limit} <= numbers_in(caught.value), caught.value


@pytest.mark.parametrize("shape", ["(n, 40)", "(n, n)", "(2**40, -n * 2**40)"])
def test_a_shared_array_of_an_impossible_size_is_refused(shape, device):
    with pytest.raises(ValueError, match=r"shared|negative"):
        run(
            grouped(f"s = lw.group.shared({shape}, lw.i32)\ns[0, t] = 1\ny[i] = s[0, t]", n=-3),
            device,
        )


@pytest.mark.parametrize("length", ["t + 1", "x[3]", "lw.group.id() + 1"])
def test_a_shared_arrays_shape_comes_from_arguments(length, compiled_device):
    with pytest.raises(lw.CompileError, match="scalar arguments"):
        run(
            grouped(f"s = lw.group.shared({length}, lw.i32)\ns[0] = 1\ny[i] = s[0]"),
            compiled_device,
        )


def with_large_local_arrays(call):
    body = f"a = lw.local(60_000, lw.i32)\na[x[i]] = 1\n{call}\ny[i] = a[t]"
    return grouped(body, x=np.arange(1024), y=np.zeros(1024, lw.i32))


@pytest.mark.parametrize("call", ["lw.group.barrier()", "lw.warp.barrier()"])
def test_the_cpu_refuses_large_local_arrays_in_a_large_group(call):
    with pytest.raises(lw.CompileError, match="local arrays"):
        with_large_local_arrays(call).launch("cpu", 1024, group=1024)


@pytest.mark.devices(*devices.OPENCL, *devices.HARDWARE)
def test_a_gpu_runs_them_or_says_why_not(gpu_device):
    snippet = with_large_local_arrays("lw.group.barrier()")
    try:
        snippet.launch(gpu_device, 1024, group=1024)
    except (lw.CompileError, lw.DeviceError) as error:
        assert re.search("local arrays|smaller group|memory", str(error))
    else:
        assert snippet.arguments["y"].all()


# Thread 41 fails at the mark, while the others wait.
FAILURES = [
    ("y[i] = x[i + 99 * (i == 41)]  # here\nlw.group.barrier()", IndexError),
    (
        "lw.group.barrier()\nassert x[i] != 41  # here\ny[i] = lw.group.reduce(t, max)",
        AssertionError,
    ),
    ("y[i] = lw.warp.shuffle(100 // (i - 41), 0)  # here\nlw.group.barrier()", ZeroDivisionError),
    (
        "s = lw.group.shared(37, lw.i32)\ns[t + 99 * (i == 41)] = 1  # here\nlw.group.barrier()",
        IndexError,
    ),
    ("lw.atomic.add(y, 99 * (i == 41), 1)  # here\nlw.group.barrier()", IndexError),
    ("y[i] = lw.group.broadcast(t, 0) + x[99 * (i == 41)]  # here", IndexError),
    (
        "k = 0\nwhile lw.group.any(i == 41):\n    k += 1\n    if k == 5 and i == 41:\n"
        "        raise KeyError('enough')  # here\n    lw.group.barrier()",
        KeyError,
    ),
]


@pytest.mark.timeout(60)
@pytest.mark.parametrize(("body", "kind"), FAILURES, ids=row_id)
def test_a_failed_check_names_its_thread_and_leaves_none_waiting(body, kind, device):
    snippet = grouped(body)
    with pytest.raises(kind) as caught:
        run(snippet, device)
    message = "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
    assert re.search(r"thread \(?41\b", message), message
    if device != "python":  # there, the traceback has the line
        assert snippet.is_named_in(message.replace("\\n", "\n")), message


@pytest.mark.parametrize("group", [(2, 3, 5), (2, 3, 16)])
def test_a_failed_check_has_each_index_of_the_thread(group, compiled_device):
    def kernel(x):
        lw.group.barrier()
        assert x[lw.index3()] == 0

    x = np.zeros((12, 18, 80))
    x[11, 16, 77] = 1
    with pytest.raises(AssertionError, match=r"\(11, 16, 77\)"):
        lw.kernel(kernel, device=compiled_device, group=group)[x.shape](x)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y[i] = lw.warp.first(x)[0]  # here", "cannot exchange"),
        ("y[i] = lw.group.scan(t, lambda a, b: a, exclusive=True)  # here", "initial"),
        ("y[i] = lw.group.reduce(t, lambda a, b: lw.warp.first(a))  # here", "operator"),
        ("y[i] = lw.group.scan(t, max, exclusive=n > 0)  # here", "exclusive"),
        ("y[i] = lw.group.broadcast(t, (0, 0))  # here", "indices"),
    ],
    ids=row_id,
)
def test_a_misused_collective_is_a_compile_error(body, complaint, compiled_device):
    snippet = grouped(body)
    with pytest.raises(lw.CompileError, match=complaint) as caught:
        run(snippet, compiled_device)
    assert snippet.is_named_in(str(caught.value))


def test_a_broadcast_from_outside_the_group_is_an_index_error(device):
    with pytest.raises(IndexError, match="37"):
        run(grouped("y[i] = lw.group.broadcast(t, n)", n=SIZE), device)


def chained(tickets, ready, totals):
    """Groups number themselves as they start, so each waits only on one that has started."""
    ticket = 0
    if lw.group.thread() == 0:
        ticket = lw.atomic.add(tickets, 0, 1)
    ticket = lw.group.broadcast(ticket, 0)
    total = lw.group.reduce(ticket * lw.group.thread(), max)
    if lw.group.thread() == 0:
        while lw.atomic.load(ready, ticket) == 0:
            pass
        lw.atomic.fence()
        totals[ticket + 1] = totals[ticket] + total
        lw.atomic.fence()
        lw.atomic.store(ready, ticket + 1, 1)


@pytest.mark.timeout(60)
def test_a_group_may_wait_on_one_that_has_started(compiled_device):
    if not lw.device(compiled_device).forward_progress:
        pytest.skip("this device does not promise that a group which has started will finish")
    count, kernel = 2000, lw.kernel(chained, device=compiled_device, group=64)
    ready, totals = np.zeros(count + 1, lw.i32), np.zeros(count + 1, lw.i64)
    ready[0] = 1
    kernel[64 * count](np.zeros(1, lw.i32), ready, totals)
    assert totals[1:].tolist() == np.cumsum(63 * np.arange(count)).tolist()


SHARED = "s = lw.group.shared(64, lw.i32)\ns[t] = x[i]\nlw.group.barrier()\n"


@pytest.mark.parametrize(
    "body",
    [
        "s[0] += x[i]",
        "s[x[i] % 37] += 1",
        "s[t] += 1",
        "s[36 - t] *= 2",
        "if t < 18:\n    s[t] += s[t + 18]",
        "for k in range(9, 0, -1):\n    if t < k:\n        s[t] += s[t + k]\n    wait()",
        "for k in range(t, 37, 37):\n    s[k] += 1",
        "if t == 0:\n    s[0] += 1",
        "if t == 0:\n    for k in range(1, 37):\n        s[k] += s[k - 1]",
        "if t == 0:\n    y[lw.group.id()] += s[5]",
        "if lw.warp.lane() == 0:\n    s[lw.warp.id()] += 1",
        "if t:\n    return\ns[0] += 1",
        "s[lw.group.scan(1, operator.add) - 1] += 1",
        "m = lw.group.reduce(x[i], max)\ns[t] += m",
        "top = lw.group.reduce(x[i], max)\nif t == 0 and top > 0:\n    s[0] += top",
    ],
    ids=row_id,
)
def test_ordinary_updates_of_shared_memory_earn_no_warning(body, compiled_device, recwarn):
    run(grouped(SHARED + body, HELPERS), compiled_device)
    assert [str(warning.message) for warning in recwarn] == []


@pytest.mark.devices(*devices.USUAL, "spirv", "pocl")
@pytest.mark.parametrize("checks", [True, False])
def test_a_thread_reads_its_own_store_after_the_last_barrier(checks, compiled_device):
    @lw.kernel(device=compiled_device, group=256, checks=checks)
    def tree(x, sums, each: int):
        part, lane, total = lw.group.shared(256, lw.f32), lw.group.thread(), lw.f32(0)
        for k in range(each):
            total += x[lw.group.id() * 256 * each + lane + k * 256]
        part[lane], half = total, 128
        while half > 0:
            lw.group.barrier()
            if lane < half:
                part[lane] += part[lane + half]
            half //= 2
        if lane == 0:
            sums[lw.group.id()] = part[0]

    x, sums = (np.arange(4 * 256 * 3) % 7).astype(np.float32), np.zeros(4, np.float32)
    tree[1024](x, sums, 3)
    assert sums.tolist() == x.reshape(4, -1).sum(axis=1).tolist()
