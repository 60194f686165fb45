"""Tables, suggestions, sizes and excerpts."""

import pytest

from lanewise.support.diagnostics import columns, did_you_mean, excerpt
from lanewise.support.sizes import read_size, spell_size
from lanewise.support.tables import format_table


def test_labels_are_on_the_left_and_figures_on_the_right():
    rows = [("kernel", "device", "calls"), ("{k}", "cpu", 1200000), ("total", "", "")]
    assert format_table(rows, labels=2).splitlines() == [
        "kernel  device    calls",
        "{k}     cpu     1200000",
        "total",
    ]


def test_only_a_close_word_is_suggested():
    known = ("checks", "math", "group")
    assert did_you_mean("check", known) == "Did you mean 'checks'?"
    assert did_you_mean("maths", known, "--{}") == "Did you mean --math?"
    assert did_you_mean("lanes", known) == did_you_mean("check", known, cutoff=0.95) == ""


@pytest.mark.parametrize(("text", "size"), [("1023 bytes", 1023), ("1.5 GiB", 3 << 29)])
def test_sizes(text, size):
    assert spell_size(size) == text
    assert read_size(text.removesuffix("ytes")) == size


def test_carets_allow_for_indentation_and_wide_characters():
    location = ("file.py", "f", 1, 8, 12, "    長さ= a[i]", None)
    assert excerpt(location) == "    長さ= a[i]\n          ^^^^"
    assert columns(location[5], 12, 16) == (8, 12)
