"""`lanewise explain`."""

import argparse

from lanewise.cli.inputs import as_user_errors
from lanewise.cli.kernels import loaded_kernel, signatures_of


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", metavar="FILE.py:KERNEL", help="the file is imported")
    parser.add_argument(
        "--target",
        default="cpu",
        metavar="T",
        help="such as cpu:avx512, cpu:neon, cuda:sm_90 or metal (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    with loaded_kernel(options.kernel) as kernel, as_user_errors():
        signatures = signatures_of(kernel._declaration)
        texts = [kernel.compile(*given, target=options.target).explain() for given in signatures]
    if len(texts) > 1:
        texts = [f"Signature {k} of {len(texts)}\n{text}" for k, text in enumerate(texts, 1)]
    print("\n\n".join(texts))
    return 0
