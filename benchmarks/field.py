"""Time the field set: on one thread against serial Numba, and on more against parallel Numba."""

import argparse
import json
import sys
from pathlib import Path

from harness.processes import HERE, Peer, print_table
from report import Result, best_results, cell, print_notes, summarise
from run import measure_passes
from workloads.field import FIELD


def contenders(threads: int) -> tuple[Peer, Peer]:
    """Lanewise and Numba on that many threads, both under this interpreter."""
    variables = {
        "LANEWISE_THREADS": str(threads),
        "NUMBA_NUM_THREADS": str(threads),
        "PEERS_SERIAL": str(int(threads == 1)),
        "PEERS_FASTMATH": "0",
        "PEERS_UNCHECKED": "0",
    }
    python = Path(sys.executable)
    ours, theirs = (
        Peer(f"{name}_{threads}", HERE / f"peers/{name}/field_{name}.py", python, variables)
        for name in ("lanewise", "numba")
    )
    return ours, theirs


def print_ratios(results: list[Result], names: list[str], threads: int) -> None:
    best, peers = best_results(results), contenders(threads)
    title, rival = ("1 thread", "serial") if threads == 1 else (f"{threads} threads", "parallel")
    rows, ratios = [[title, "lanewise, ms", f"{rival} numba, ms", "ratio"]], {}
    for name in names:
        times = [best.get((name, peer.name), {}).get("min_ms") for peer in peers]
        if all(times):
            ratios[name] = times[0] / times[1]
        rows.append([name, *(cell(ms) if ms else "FAIL" for ms in times), cell(ratios.get(name))])
    if ratios:
        total = summarise(ratios)
        rows.append([f"geomean of {len(ratios)}", "", "", cell(total["geomean"])])
        rows.append([f"worst: {total['worst_workload']}", "", "", cell(total["worst"])])
    print_table(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--workloads",
        nargs="+",
        choices=FIELD,
        default=[*FIELD],
        metavar="NAME",
        help="%(choices)s",
    )
    add("--threads", nargs="+", type=int, default=[1, 2], help="a table for each count")
    add("--rounds", type=int, default=6, help="interleaved rounds in a pass")
    add("--passes", type=int, default=1, help="passes, each with new processes")
    add("--json", type=Path, help="write the times to this file")
    args = parser.parse_args()
    if min(args.rounds, args.passes, *args.threads) < 1:
        parser.error("--rounds, --passes and --threads must be at least 1")

    names, counts = [*dict.fromkeys(args.workloads)], [*dict.fromkeys(args.threads)]
    peers = [peer for threads in counts for peer in contenders(threads)]
    results = measure_passes(names, peers, args.passes, args.rounds)
    for threads in counts:
        print_ratios(results, names, threads)
    print_notes(results)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    return int(any("error" in result for result in results))


if __name__ == "__main__":
    sys.exit(main())
