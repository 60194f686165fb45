"""Checks and times the contenders of one row, on data that is already on a device."""

import random
import statistics
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lanewise as lw
from peers.lanewise import impl_lanewise


@dataclass
class Contender:
    run: Callable[[], object]  # queues the work
    complaint: Callable[[], str | None]  # about the result of one run after `reset`
    reset: Callable[[], object] = lambda: None  # never timed


Makers = dict[str, Callable[[], Contender]]
Results = dict[str, float | str]  # a time in seconds, or why there is none


def checked(makers: Makers) -> tuple[dict[str, Contender], Results]:
    """Those that give the right result, and what went wrong with the others."""
    good, wrong = {}, {}
    for name, make in makers.items():
        try:
            contender = make()
            contender.reset()
            contender.run()
            complaint = contender.complaint()
        except Exception as error:
            traceback.print_exc()
            complaint = f"{type(error).__name__}: {str(error).strip()[:200]}"
        if complaint is None:
            good[name] = contender
        else:
            wrong[name] = complaint
    return good, wrong


def interleaved(names: list[str], time: Callable[[str], float], rounds: int) -> dict[str, list]:
    """Each contender's times, from rounds in which they take turns in random order."""
    samples: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in random.sample(names, len(names)):
            samples[name].append(time(name))
    return samples


def lanewise_launch(name: str, values: list[Any], out: Any, **options: Any) -> Callable[[], None]:
    """The workload's kernel from impl_lanewise.py, on buffers."""
    if name == "raytrace":
        values = [values[0].view(lw.dtype(impl_lanewise.Sphere)).reshape(-1), *values[1:]]
    kernel, shape = getattr(impl_lanewise, name).options(**options), launch_shape(name, values, out)
    return lambda: kernel[shape](*values, out)


def launch_shape(name: str, values: list[Any], out: Any) -> tuple[int, ...]:
    if name in ("reduce_sum", "histogram"):
        return values[0].shape
    return out.shape[1:] if name == "nbody" else out.shape[:2]


def cell(result: float | str | None, scale: float = 1e3) -> str:
    if result is None:
        return "-"
    return "FAIL" if isinstance(result, str) else f"{result * scale:.3f}"


def brief(results: Results) -> str:
    return ", ".join(f"{name} {cell(result)}" for name, result in results.items())


def failures(results: dict[str, Results]) -> list[str]:
    return [
        f"{row}, {name}: {result}"
        for row, found in results.items()
        for name, result in found.items()
        if isinstance(result, str)
    ]


def ratio(results: Results, name: str, other: str) -> float | None:
    ours, theirs = results.get(name), results.get(other)
    return ours / theirs if isinstance(ours, float) and isinstance(theirs, float) else None


def ratio_table(
    title: str, rows: dict[str, Results], columns: list[str], ratios: list[tuple[str, str]]
) -> list[list[str]]:
    """Times in milliseconds, then ratios, with the geometric mean of each ratio last."""
    found = [[ratio(results, *pair) for results in rows.values()] for pair in ratios]
    for column in found:
        column.append(statistics.geometric_mean(column) if all(column) else None)
    lines = [[name, *(cell(results.get(c)) for c in columns)] for name, results in rows.items()]
    lines.append(["geometric mean", *[""] * len(columns)])
    for line, *numbers in zip(lines, *found, strict=True):
        line += ["-" if number is None else f"{number:.2f}" for number in numbers]
    return [[title, *columns, *(" / ".join(pair) for pair in ratios)], *lines]
