"""Run many random programs: `python -m tests.frontend.heap --count 1000`."""

import argparse
import collections
import sys

from tests.frontend.heap.programs import judge, text_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--count", type=int, default=100)
parser.add_argument("--device", default="cpu")
options = parser.parse_args()
verdicts = collections.Counter()
for seed in range(options.first, options.first + options.count):
    try:
        verdicts[judge(seed, options.device)] += 1
    except Exception as error:
        verdicts["wrong"] += 1
        print(f"seed {seed}: {type(error).__name__}: {error}\n{text_of(seed)}", flush=True)
print(dict(verdicts))
sys.exit(verdicts["wrong"] > 0)
