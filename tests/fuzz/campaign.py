"""Try a range of seeds on several workers, and report what fails."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.fuzz.cases import Case
from tests.fuzz.program import generate
from tests.fuzz.shrink import shrink
from tests.fuzz.trial import AGREED, INVALID, Verdict
from tests.fuzz.worker import Worker
from tests.harness import devices

# One bug often fails many seeds, and the first few are enough to find it.
MAX_SHRUNK = 10


@dataclass
class Results:
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def kinds(self):
        return Counter(verdict.kind for verdict in self.verdicts.values())

    @property
    def agreed(self):
        return sum(self.kinds[kind] for kind in AGREED)

    def __str__(self):
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.kinds.most_common())
        totals = f"{self.agreed} agreed with plain Python, {len(self.failures)} failed"
        return f"{len(self.verdicts)} kernels: {totals} ({kinds})"


def campaign(
    seeds, device, jobs=1, shrink_seconds=30, on_failure=lambda report: None, make=generate
):
    results, remaining = Results(), iter(seeds)
    traits = devices.traits(devices.resolve(device))

    def work():
        with Worker(device) as worker:
            for seed in remaining:
                program = make(seed, traits)
                results.verdicts[seed] = verdict = worker.trial(program)
                if verdict.failed:
                    seconds = shrink_seconds if len(results.failures) < MAX_SHRUNK else 0
                    report = f"seed {seed}: {_explain(program, verdict, worker, seconds)}"
                    results.failures.append(report)
                    on_failure(report)

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(jobs)]:
                job.result()
        finally:
            list(remaining)  # after Ctrl-C, leave the other jobs nothing to start
    return results


def _explain(program, verdict, worker, seconds):
    def still_fails(smaller):
        nonlocal verdict
        again = worker.trial(smaller)
        if again.symptom == verdict.symptom:
            verdict = again
        return again is verdict

    if isinstance(program, Case):  # a few lines already
        return f"{verdict.kind}\n{verdict.detail}\n{program}"
    if seconds and verdict.kind != INVALID:
        program = shrink(program, still_fails, seconds)
    return f"{verdict.kind}\n{verdict.detail}\n{program if seconds else ''}"
