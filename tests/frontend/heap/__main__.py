"""Run many random programs: `python -m tests.frontend.heap --count 1000`."""

import argparse
import collections
import sys

from tests.frontend.heap import array_programs, programs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--count", type=int, default=100)
parser.add_argument("--device", default="cpu")
parser.add_argument("--arrays", action="store_true", help="make lists of arrays instead")
options = parser.parse_args()
text_of = (array_programs if options.arrays else programs).text_of
verdicts = collections.Counter()
for seed in range(options.first, options.first + options.count):
    try:
        verdicts[programs.judge(seed, options.device, text_of)] += 1
    except Exception as error:
        verdicts["wrong"] += 1
        print(f"seed {seed}: {type(error).__name__}: {error}\n{text_of(seed)}", flush=True)
print(dict(verdicts))
sys.exit(verdicts["wrong"] > 0)
