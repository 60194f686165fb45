"""Writes the list of supported names in docs/numpy.md, from the compiler's own tables.

Run `python -m tools.numpy_names` after changing `library/arrays/__init__.py`.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from lanewise.frontend.arrays.advice import ufunc_names
from lanewise.frontend.attributes import ARRAY_ATTRIBUTES
from lanewise.frontend.intrinsics import registry
from lanewise.library import arrays as table

PAGE = Path(__file__).parents[1] / "docs" / "numpy.md"
_LIST = re.compile(r"(?s)(<!-- begin: python -m tools.numpy_names -->\n).*(<!-- end -->)")
# The heading of each module or package of `library/arrays/`, in the page's order.
_TOPICS = {
    "making": "making arrays",
    "shapes": "shapes",
    "windows": "diagonals and windows",
    "joining": "joining",
    "rearranging": "rearranging",
    "positions": "by position",
    "selecting": "by condition",
    "iterators": "iterating and splitting",
    "reductions": "reductions",
    "moments": "means and variances",
    "quantiles": "quantiles",
    "nans": "passing over NaN",
    "scans": "running totals and differences",
    "sorting": "sorting",
    "searching": "searching",
    "sets": "sets",
    "histograms": "histograms",
    "closeness": "comparing and testing",
    "formulas": "formulas",
    "products": "products",
    "linalg": "linear algebra",
    "dtypes": "types",
}


def _others() -> list[str]:
    """The functions that the frontend translates itself, apart from ufuncs and scalar types."""
    return [
        name
        for name, obj in vars(np).items()
        if registry.knows(obj)
        and not (isinstance(obj, np.ufunc) or name in table.FUNCTIONS)
        and not (isinstance(obj, type) and issubclass(obj, np.generic))
    ]


def listing() -> str:
    rows = defaultdict(list, {title: [] for title in _TOPICS.values()})
    for name, module in table.FUNCTIONS.items():
        rows[_TOPICS[module.partition(".")[0]]].append(name)
    rows["ufuncs"] = [name for name in ufunc_names() if name not in table.FUNCTIONS]
    rows["others"] = sorted(_others())
    rows["methods of ufuncs"] = [f".{name}" for name in table.UFUNC_METHODS]
    members = sorted([*table.METHODS, *table.ATTRIBUTES, *ARRAY_ATTRIBUTES], key=str.lower)
    rows["methods and attributes of arrays"] = [f".{name}" for name in members]
    lines = [f"| {title} | `{'`, `'.join(names)}` |\n" for title, names in rows.items()]
    return "".join(["| topic | names |\n", "| --- | --- |\n", *lines])


def updated(page: str) -> str:
    text, count = _LIST.subn(lambda found: f"{found[1]}\n{listing()}\n{found[2]}", page)
    assert count == 1, f"{PAGE} has lost the comments that mark the list"
    return text


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
