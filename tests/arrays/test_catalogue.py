"""Every name in the table of NumPy's functions agrees with NumPy, and is in the manual."""

from pathlib import Path

import pytest

import lanewise as lw
from lanewise.library import arrays as table
from tests.arrays.catalogue import cases, running
from tests.harness import devices
from tools import numpy_names

# Topics take turns at these, and the CPU starts from another than the other devices do.
TYPES = ("f8", "f4", "i1", "c8", "u2")


def test_every_name_has_a_case():
    basic = [case for topic in cases.CASES for case in cases.basic(topic)]
    used = {name for case in basic for name in running.names_used(case)}
    members = (*table.METHODS, *table.ATTRIBUTES)
    wanted = {*(f"np.{name}" for name in table.FUNCTIONS), *(f".{name}" for name in members)}
    wanted |= {f"ufunc.{name}" for name in table.UFUNC_METHODS}
    assert not wanted - used, "add a case to the first group of a topic in catalogue/cases.py"


def _is_in_test_linalg(case):
    text = Path(__file__).with_name("test_linalg.py").read_text()
    names = [name for name in running.names_used(case) if name.startswith("np.linalg.")]
    return all(f"{name.removeprefix('np.')}(" in text for name in names)


@pytest.mark.devices(*devices.QUICK)
@pytest.mark.may_use_64_bits
@pytest.mark.parametrize("topic", cases.CASES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's own, on the `python` device
def test_each_name_agrees_with_numpy(device, topic, monkeypatch):
    monkeypatch.delenv("LANEWISE_VERIFY")  # which would add about a sixth to the time
    kind, batch = lw.device(device).kind, cases.basic(topic)
    if (topic, kind) == ("linalg", "cpu"):  # these are slow to compile twice
        batch = [batch[0], *(case for case in batch[1:] if not _is_in_test_linalg(case))]
    turn = [*cases.CASES].index(topic) + 2 * (kind == "cpu")
    made = running.inputs(TYPES[turn % len(TYPES)], 37)
    is_refused = topic in cases.REAL_ONLY and made["x"].dtype.kind == "c"
    if is_refused or any(running.numpys_error(case, made) for case in batch):
        made = running.inputs("f4", 37)
    running.check_agreement(device, batch, made)


def test_the_manual_lists_the_names_of_the_table():
    page = numpy_names.PAGE.read_text(encoding="utf-8")
    assert numpy_names.updated(page) == page, "run python -m tools.numpy_names"
