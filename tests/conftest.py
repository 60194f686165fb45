"""Options, marks and fixtures that every layer of tests shares."""

import gc
import itertools
import os
import re
import signal
import sys
import tempfile
from collections import Counter, defaultdict

import pytest

import lanewise as lw
from tests.harness import core, devices

pytest_plugins = ["tests.harness.fixtures"]
pytest.register_assert_rewrite("tests.harness.oracle", "tests.language.support")

# The devices that each fixture can stand for.
FIXTURES = {
    "device": devices.ALL,
    "compiled_device": ("cpu", *devices.GPUS),
    "gpu_device": devices.GPUS,
}
LACKS = "device has no (doubles|atomics on)"
MARKS = (
    "devices(*names): where the test runs by default; --devices can run it on any",
    "dealt(*names): devices that take turns at the test's other parameters, unless --devices",
    "only_on(*names): the only devices on which the test makes sense",
    "may_use_64_bits: skip the test where its kernel is refused for f64 or a 64-bit atomic",
    "slow: left out of the core suite",
    "needs(*names): devices that the test uses without a fixture, so that --devices selects it",
)


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots",
        action="store_true",
        help="rewrite the stored snapshots instead of comparing with them",
    )
    parser.addoption("--core", action="store_true", help="run only the core suite")
    parser.addoption(
        "--devices",
        type=devices.names_in,
        metavar="A,B",
        help=f"run only the tests of these devices, from {', '.join(devices.ALL)}",
    )


def pytest_configure(config):
    """Give the run an empty cache, so that no result comes from another version's compiler."""
    for name in config.getoption("--devices") or ():
        if name not in devices.ALL:
            raise pytest.UsageError(f"--devices takes {', '.join(devices.ALL)}, not {name!r}")
    for mark in MARKS:
        config.addinivalue_line("markers", mark)
    cache = tempfile.TemporaryDirectory(prefix="lanewise-cache-", ignore_cleanup_errors=True)
    patch = pytest.MonkeyPatch()
    patch.setenv("LANEWISE_CACHE", cache.name)
    patch.setenv("LANEWISE_VERIFY", "1")
    personal = ("LANEWISE_DEVICE", "LANEWISE_COMPILER_", "LANEWISE_CACHE_SIZE")
    for name in [name for name in os.environ if name.startswith(personal)]:
        patch.delenv(name)
    # A shell starts a background job with Ctrl-C ignored, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(patch.undo)


def pytest_ignore_collect(collection_path, config):
    return True if config.getoption("--core") and not core.reaches(collection_path) else None


def pytest_terminal_summary(terminalreporter):
    """Each reason for a skip, once."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} x {reason}")


def _marked(node, mark, default):
    found = node.get_closest_marker(mark)
    return found.args if found else default


def pytest_generate_tests(metafunc):
    for fixture, possible in FIXTURES.items():
        if fixture in metafunc.fixturenames:
            test = metafunc.definition
            limit = _marked(test, "only_on", None)
            usual = limit or (possible if fixture == "gpu_device" else devices.USUAL)
            wanted = metafunc.config.getoption("--devices") or _marked(test, "devices", usual)
            names = [name for name in possible if name in wanted and name in (limit or possible)]
            # Pytest would report a skip for an empty list. None is dropped after collection.
            metafunc.parametrize(fixture, names or [None], indirect=True)


def _devices_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    needed = [name for mark in item.iter_markers("needs") for name in mark.args]
    return [*needed, *(parameters[fixture] for fixture in FIXTURES if fixture in parameters)]


def _has_the_turn(item, name, turns):
    for players in (mark.args for mark in item.iter_markers("dealt") if name in mark.args):
        return next(turns[item.function, name]) % len(players) == players.index(name)
    return True


@pytest.hookimpl(tryfirst=True)  # so that `-k` does not change whose turn it is
def pytest_collection_modifyitems(config, items):
    chosen, turns = config.getoption("--devices"), defaultdict(itertools.count)
    kept, dropped = [], []
    if config.getoption("--core"):
        items[:] = [item for item in core.thinned(items) if not item.get_closest_marker("slow")]
    for item in items:
        names = _devices_of(item)
        if config.getoption("--core") and not all(name in devices.HOSTS for name in names):
            wanted = False
        elif chosen:
            wanted = None not in names and any(name in chosen for name in names)
        else:
            wanted = None not in names and all(_has_the_turn(item, name, turns) for name in names)
        (kept if wanted else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_collection_finish():
    """Or every full collection, of which compiling causes many, walks all the tests' objects."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for name in mark.args:
            devices.present(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Many tests use 64-bit types in passing. Those so marked skip where it is refused."""
    try:
        return (yield)
    except Exception as error:
        causes = (error, error.__context__)
        refused = any(isinstance(e, lw.CompileError) and re.search(LACKS, str(e)) for e in causes)
        if refused and item.get_closest_marker("may_use_64_bits"):
            pytest.skip("the kernel uses f64 or a 64-bit atomic, which this device lacks")
        raise


@pytest.fixture(autouse=True)
def _no_swallowed_faults():
    """A shim's complaint may have been raised in a finaliser, or caught by an `except`."""
    yield
    if shim := sys.modules.get("tests.shim"):
        assert not shim.take_faults()


def _option(name):
    found = devices.present(name)
    return name if name in devices.HOSTS else found


@pytest.fixture
def device(request):
    """Each device in turn, as the `device` option takes it: "cpu", "python", or a `Device`."""
    return _option(request.param)


@pytest.fixture
def compiled_device(request):
    """Each device that compiles, and so follows the table of differences."""
    return _option(request.param)


@pytest.fixture
def gpu_device(request):
    """Each `Device` that has memory of its own."""
    return _option(request.param)


@pytest.fixture
def device_name(request):
    """The name that the test's device has in `tests.harness.devices`."""
    return _devices_of(request.node)[-1]
