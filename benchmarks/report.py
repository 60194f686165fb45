"""Scores run.py's results and prints them. Run on its JSON, it prints them again."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from harness.processes import SPECIALISTS, UNCHECKED, print_table
from workloads import EVERY, SETS

Result = dict[str, Any]  # of one variant of one workload on one peer
Table = dict[str, dict[str, float]]  # by peer, then by workload


def best_results(results: list[Result]) -> dict[tuple[str, str], Result]:
    """The fastest correct variant, by workload and peer."""
    valid = sorted((r for r in results if "error" not in r), key=lambda r: -r["min_ms"])
    return {(r["workload"], r["peer"]): r for r in valid}


def share_of_limit(name: str, milliseconds: float, limits: dict[str, float]) -> float | None:
    workload = EVERY[name]
    work, unit = (workload.bytes, "GB/s") if workload.bytes else (workload.flops, "GFLOP/s")
    return work / milliseconds / 1e6 / limits[unit] if work and unit in limits else None


def summarise(ratios: dict[str, float]) -> dict[str, Any]:
    worst = max(ratios, key=ratios.__getitem__)
    return {
        "geomean": statistics.geometric_mean(ratios.values()),
        "worst": ratios[worst],
        "worst_workload": worst,
        "workloads": len(ratios),
    }


def summarise_sets(ratios: Table) -> dict[str, dict[str, Any]]:
    return {
        title: {
            peer: summarise(chosen)
            for peer, row in ratios.items()
            if (chosen := {name: ratio for name, ratio in row.items() if name in members})
        }
        for title, members in SETS.items()
    }


def score(results: list[Result], limits: dict[str, float]) -> dict[str, Any]:
    """The results with their ratios: what the JSON holds. A run without checks is no rival."""
    best = {key: r["min_ms"] for key, r in best_results(results).items()}
    ratios: Table = {}
    general: Table = {}  # the ratios of a run without the specialists
    shares: Table = {}
    costs: Table = {}
    rivals: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(r["workload"] for r in results):
        row = {p: ms for (w, p), ms in best.items() if w == name and not p.endswith(UNCHECKED)}
        for peer, ms in row.items():
            if rival := min(row.keys() - {peer}, key=row.__getitem__, default=None):
                ratios.setdefault(peer, {})[name] = ms / row[rival]
                rivals.setdefault(peer, {})[name] = rival
            if peer not in SPECIALISTS and (others := row.keys() - {peer, *SPECIALISTS}):
                general.setdefault(peer, {})[name] = ms / min(row[other] for other in others)
            if share := share_of_limit(name, ms, limits):
                shares.setdefault(peer, {})[name] = share
            if unchecked := best.get((name, peer + UNCHECKED)):
                costs.setdefault(peer, {})[name] = ms / unchecked
    return {
        "results": results,
        "limits": limits,
        "ratio_to_fastest_other": ratios,
        "fastest_other": rivals,
        "share_of_limit": shares,
        "cost_of_checks": costs,
        "sets": summarise_sets(ratios),
        "sets_without_specialists": summarise_sets(general),
    }


def cell(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)


def print_times(title: str, results: list[Result], names: list[str], peers: list[str]) -> None:
    best = best_results(results)
    rows = [[f"{title}: min / median, ms", *peers]]
    for name in names:
        cells = {r["peer"]: "FAIL" for r in results if r["workload"] == name}
        for peer in peers:
            if r := best.get((name, peer)):
                cells[peer] = f"{r['min_ms']:.1f} / {r['median_ms']:.1f}"
        rows.append([name, *(cells.get(peer, "-") for peer in peers)])
    ours = {name: best[name, "lanewise"]["min_ms"] for name in names if (name, "lanewise") in best}
    over = [[best[n, p]["min_ms"] / ms for n, ms in ours.items() if (n, p) in best] for p in peers]
    means = (cell(statistics.geometric_mean(ratios) if ratios else None) for ratios in over)
    print_table([*rows, ["geomean over lanewise's", *means]])


def total_rows(totals: list[dict[str, Any] | None], suffix: str = "") -> list[list[str]]:
    means = (f"{t['geomean']:.2f} ({t['workloads']})" if t else "-" for t in totals)
    worst = (f"{t['worst']:.2f}" if t else "-" for t in totals)
    return [[f"geomean (workloads){suffix}", *means], [f"worst{suffix}", *worst]]


def print_ratios(title: str, scores: dict[str, Any], names: list[str], peers: list[str]) -> None:
    totals = total_rows([scores["sets"][title][peer] for peer in peers])
    if specialists := [peer for peer in peers if peer in SPECIALISTS]:
        without = scores["sets_without_specialists"][title]
        totals += total_rows([*map(without.get, peers)], f", without {' and '.join(specialists)}")
    ratios = [scores["ratio_to_fastest_other"][peer] for peer in peers]
    print_table(
        [
            [f"{title}: time / fastest other", *peers],
            *([name, *(cell(column.get(name)) for column in ratios)] for name in names),
            *totals,
        ]
    )


def print_shares(title: str, scores: dict[str, Any], names: list[str], peers: list[str]) -> None:
    shares = {peer: column for peer in peers if (column := scores["share_of_limit"].get(peer))}
    rows = [[f"{title}: share of the machine's limit", *shares, "limit"]]
    for name in names:
        if any(name in column for column in shares.values()):
            unit = "GB/s" if EVERY[name].bytes else "GFLOP/s"
            cells = (cell(column.get(name), ".0%") for column in shares.values())
            rows.append([name, *cells, f"{scores['limits'][unit]:.0f} {unit}"])
    if rows[1:]:
        print_table(rows)


def print_costs(costs: Table) -> None:
    for peer, row in costs.items():
        rows = [[name, cell(cost)] for name, cost in row.items()]
        for title, members in {**SETS, "all": EVERY}.items():
            if chosen := [cost for name, cost in row.items() if name in members]:
                rows.append([f"geomean, {title}", cell(statistics.geometric_mean(chosen))])
        print_table([["cost of checks", f"{peer} / {peer}{UNCHECKED}"], *rows])


def print_notes(results: list[Result]) -> None:
    """The variants' times, the spread between passes, and the failures."""
    variants: dict[tuple[str, str], list[Result]] = {}
    for r in results:
        if "error" not in r:
            variants.setdefault((r["workload"], r["peer"]), []).append(r)
    for (name, peer), found in variants.items():
        if len(found) > 1:
            found.sort(key=lambda r: r["min_ms"])
            listed = ", ".join(f"{r['variant']} {r['min_ms']:.1f}" for r in found)
            print(f"- {name}, {peer}: {listed}")
    spreads = [max(r["pass_min_ms"]) / r["min_ms"] - 1 for r in best_results(results).values()]
    if any(spreads):
        print(
            "\nSlowest pass's minimum over the overall minimum: "
            f"median +{statistics.median(spreads):.0%}, worst +{max(spreads):.0%}"
        )
    for r in results:
        if "error" in r:
            print(f"FAIL {r['workload']} {r['peer']} {r['variant']}: {r['error']}")


def report(scores: dict[str, Any]) -> None:
    for title, members in SETS.items():
        results = [r for r in scores["results"] if r["workload"] in members]
        names = [*dict.fromkeys(r["workload"] for r in results)]
        peers = [*dict.fromkeys(r["peer"] for r in results)]
        if results:
            print_times(title, results, names, peers)
        if rated := [peer for peer in peers if peer in scores["sets"][title]]:
            print_ratios(title, scores, names, rated)
        print_shares(title, scores, names, peers)
    print_costs(scores["cost_of_checks"])
    print_notes(scores["results"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what run.py --json wrote")
    report(json.loads(parser.parse_args().json.read_text()))
