"""What a small change of spelling costs: each kernel's time over that of its plain form."""

import argparse
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import lanewise as lw
from harness.contest import interleaved
from harness.processes import print_table


def transpose(a, out):
    i, j = lw.index2()
    out[i, j] = a[j, i]


def shifted(a, out):
    i, j = lw.index2()
    out[i, j] = a[j + 1, i + 1]


def flipped(a, out):
    i, j = lw.index2()
    out[i, j] = a[j, len(out) - 1 - i]


def one_back(a, out):
    i, j = lw.index2()
    if j > 0:
        out[i, j] = a[j - 1, i]


def through_a_view(a, out):
    i, j = lw.index2()
    out[i, j] = a.T[i, j]


def transposed_store(a, out):
    i, j = lw.index2()
    out[j, i] = a[i, j]


def flipped_store(a, out):
    i, j = lw.index2()
    out[j, len(out) - 1 - i] = a[i, j]


def swap_last_axes(a, out):
    k, i, j = lw.index3()
    out[k, i, j] = a[k, j, i]


def reverse_axes(a, out):
    k, i, j = lw.index3()
    out[k, i, j] = a[j, i, k]


def channels(a, _mask, out):
    y, x, c = lw.index3()
    out[y, x, c] = 2 * a[y, x, c]


def if_in_bounds(a, _mask, out):
    y, x, c = lw.index3()
    if y < a.shape[0] and x < a.shape[1]:
        out[y, x, c] = 2 * a[y, x, c]


def after_return(a, _mask, out):
    y, x, c = lw.index3()
    if x == 0:
        return
    out[y, x, c] = 2 * a[y, x, c]


def if_channel(a, _mask, out):
    y, x, c = lw.index3()
    if c < 2:
        out[y, x, c] = 2 * a[y, x, c]


def if_mask(a, mask, out):
    y, x, c = lw.index3()
    if mask[y, x]:
        out[y, x, c] = 2 * a[y, x, c]


def if_mask_else(a, mask, out):
    y, x, c = lw.index3()
    if mask[y, x]:
        out[y, x, c] = 2 * a[y, x, c]
    else:
        out[y, x, c] = 0


def if_value(a, _mask, out):
    y, x, c = lw.index3()
    if a[y, x, c] > 50:
        out[y, x, c] = 2 * a[y, x, c]


def compare(label: str, functions: list[Callable], arrays: tuple, rounds: int) -> list[list[str]]:
    """A row for each function, of which the first is the plain form."""
    runs = {f.__name__: partial(lw.kernel(f)[arrays[-1].shape], *arrays) for f in functions}
    samples = interleaved([*runs], lambda name: min(timeit.repeat(runs[name], number=1)), rounds)
    best = {name: min(times) for name, times in samples.items()}
    plain = best[functions[0].__name__]
    return [[name, label, f"{t * 1e3:.2f}", f"{t / plain:.2f}"] for name, t in best.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds, rng = parser.parse_args().rounds, np.random.default_rng(1)
    planes = rng.random((2001, 2001), np.float32), np.zeros((2000, 2000), np.float32)
    cubes = rng.random((150,) * 3, np.float32), np.zeros((150,) * 3, np.float32)
    rows = compare("f32", [transpose, shifted, flipped, one_back, through_a_view], planes, rounds)
    rows += compare("f32", [transposed_store, flipped_store], planes, rounds)
    rows += compare("f32", [swap_last_axes, reverse_axes], cubes, rounds)
    pixels = [channels, if_in_bounds, after_return, if_channel, if_mask, if_mask_else, if_value]
    y, x = np.ogrid[-500:500, -500:500]
    masks = {"disc": x * x + y * y < 450**2, "noise": rng.random((1000, 1000)) < 0.5}
    for label, dtype in (("f32", np.float32), ("u8", np.uint8)):
        image = rng.integers(0, 100, (1000, 1000, 3)).astype(dtype)
        for kind, chosen in (("disc", pixels), ("noise", [channels, if_mask, if_mask_else])):
            rows += compare(f"{label}, {kind}", chosen, (image, masks[kind], image.copy()), rounds)
    print_table([["kernel", "data", "ms", "ratio"], *rows])


if __name__ == "__main__":
    main()
