"""`lanewise explain`."""

import argparse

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
    with loaded_kernel(options.kernel) as kernel:
        try:
            texts = [
                kernel.compile(*signature, target=options.target).explain()
                for signature in signatures_of(kernel._declaration)
            ]
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None
    if len(texts) > 1:
        texts = [f"Signature {k} of {len(texts)}\n{text}" for k, text in enumerate(texts, 1)]
    print("\n\n".join(texts))
    return 0
