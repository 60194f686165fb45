"""Compare random programs over Python's object model with plain Python."""

import argparse
import sys
import tempfile
import traceback
from collections import Counter

from tests.frontend.objects import model
from tests.frontend.objects.trial import trial
from tests.harness import devices


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.frontend.objects", description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="how many programs")
    parser.add_argument("--seed", type=int, default=0, help="the first one's; the rest count up")
    parser.add_argument("--device", default="cpu", help=f"one of {', '.join(devices.ALL)}")
    parser.add_argument("--refusals", type=int, default=0, help="list this many of the commonest")
    parser.add_argument("--show", action="store_true", help="print the programs and run nothing")
    args = parser.parse_args(argv)
    seeds = range(args.seed, args.seed + args.count)
    if args.show:
        print(*(model.generate(seed).text for seed in seeds), sep="\n")
        return 0
    total, failures, device = Counter(), 0, devices.resolve(args.device)
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            try:
                total += trial(seed, device, folder)
            except Exception as error:
                failures += 1
                print(*traceback.format_exception_only(error), sep="", flush=True)
    agreed, refused = total.pop("agreed", 0), total.pop("refused", 0)
    for reason, count in total.most_common(args.refusals):
        print(f"{count:6} {reason}")
    print(f"{agreed} values agreed, {refused} expressions were refused, {failures} programs failed")
    return 1 if failures or not agreed else 0


if __name__ == "__main__":
    sys.exit(main())
