"""Time each kernel with each number of lanes, on one thread, beside the cost model's estimates."""

import argparse
import statistics
import timeit
from functools import partial

import lanewise as lw
from harness.contest import interleaved
from harness.processes import print_table
from peers.lanewise import field_lanewise
from workloads.field import FIELD


def compare(name: str, rounds: int) -> tuple[list[str], float]:
    """A row of the table, and the time of the model's choice over the best."""
    job = field_lanewise.launch(name)
    pricing = job.kernel.compile(*job.args)._compilation.artefact.pricing
    estimates = pricing.times(job.shape[pricing.axis], 1, 1)
    runs = {n: partial(job.kernel.options(lanes=n)[job.shape], *job.args) for n in estimates}
    samples = interleaved([*runs], lambda n: timeit.timeit(runs[n], number=1), rounds + 1)
    times, chosen = {n: min(found) for n, found in samples.items()}, pricing.best_for(job.shape, 1)
    regret = times[chosen] / min(times.values())
    cells = (f"{n}: {times[n] / times[1]:.2f} ({estimates[n] / estimates[1]:.2f})" for n in times)
    return [name, str(chosen), f"{regret:.2f}", "  ".join(cells)], regret


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=FIELD, default=[*FIELD])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    lw.set_threads(1)
    rows, regrets = zip(*(compare(name, options.rounds) for name in options.workloads), strict=True)
    heading = ["kernel", "chosen", "over the best", "lanes: time over one lane's (estimate)"]
    mean = f"{statistics.geometric_mean(regrets):.2f}"
    print_table([heading, *rows, ["geometric mean", "", mean, ""]])


if __name__ == "__main__":
    main()
