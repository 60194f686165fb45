"""Options and fixtures that every layer of tests shares."""

import os
import tempfile

import pytest

import lanewise as lw

COMPILED_DEVICES = ("cpu",)
DEVICES = (*COMPILED_DEVICES, "python")

pytest.register_assert_rewrite("tests.oracle", "tests.language.support")


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots",
        action="store_true",
        help="rewrite the stored snapshots instead of comparing with them",
    )


def pytest_configure(config):
    """Give the run an empty cache, so that no result comes from another version's compiler."""
    cache = tempfile.TemporaryDirectory(prefix="lanewise-cache-", ignore_cleanup_errors=True)
    patch = pytest.MonkeyPatch()
    patch.setenv("LANEWISE_CACHE", cache.name)
    patch.setenv("LANEWISE_VERIFY", "1")
    patch.delenv("LANEWISE_DEVICE", raising=False)
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(patch.undo)


def _present(name):
    try:
        lw.device(name)
    except lw.DeviceError as error:
        if name in os.environ.get("LANEWISE_REQUIRE", "").replace(" ", "").split(","):
            pytest.fail(f"LANEWISE_REQUIRE names {name}, which is missing: {error}")
        pytest.skip(f"no {name} device: {error}")
    return name


@pytest.fixture(params=DEVICES)
def device(request):
    """The name of each device in turn."""
    return _present(request.param)


@pytest.fixture(params=COMPILED_DEVICES)
def compiled_device(request):
    """The name of each device that compiles, and so follows the table of differences."""
    return _present(request.param)
