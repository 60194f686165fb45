"""Random programs over Python's object model agree with plain Python, or are refused."""

from collections import Counter

import pytest

from lanewise.frontend import protocols
from tests.frontend.objects import model
from tests.frontend.objects.trial import Disagreement, trial
from tests.harness import devices


def assert_agreement(seeds, device, folder):
    total = sum((trial(seed, device, folder) for seed in seeds), Counter())
    assert total["agreed"] > 60 * len(seeds), total


@pytest.mark.only_on("cpu")
def test_random_programs_agree_with_python(compiled_device, tmp_path):
    assert_agreement(range(8), compiled_device, tmp_path)


@pytest.mark.devices("cuda-shim", *devices.HARDWARE)
@pytest.mark.may_use_64_bits
def test_one_agrees_on_a_gpu_device(gpu_device, device_name, tmp_path):
    assert_agreement([100 + devices.GPUS.index(device_name)], gpu_device, tmp_path)


@pytest.mark.needs("cpu")
def test_a_skipped_override_would_be_found(monkeypatch, tmp_path):
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(protocols, "try_method", lambda *_: None)
    with pytest.raises(Disagreement):
        assert_agreement(range(200, 240), "cpu", tmp_path)


def test_an_edition_keeps_the_lines_of_its_program():
    pairs = [(model.generate(seed).text, model.generate(seed, 3).text) for seed in range(30)]
    assert all(old.count("\n") == new.count("\n") for old, new in pairs)
    assert sum(old != new for old, new in pairs) > 15
    assert model.generate(7).text == pairs[7][0]
