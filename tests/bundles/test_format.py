"""The bundle's format: the stored one opens whole, damage is found, and stamps are kept up."""

import inspect
import json
import shutil
import sys
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.abi import extents, host_layout, launches, scratch
from lanewise.abi.sharing import hazards, inspector
from lanewise.bundles import artefacts, container, stamps
from lanewise.bundles.builder import jobs, writing
from lanewise.bundles.builder.entries import entries_of
from lanewise.bundles.builder.jobs import Output
from lanewise.bundles.container import Bundle
from lanewise.bundles.matching import Matcher
from lanewise.declaration.signatures import requests
from lanewise.devices import reports
from lanewise.ir.nodes import Location
from lanewise.launcher import entry
from lanewise.support.digests import digest
from tests.bundles.support import execute, parts_of, without_sources
from tests.families import CASES

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = {version: FIXTURES / f"bundle-version-{version}" / "lasting" for version in (1, 2, 3, 4)}
DATA = (STORED[1] / "lanewise.bundle").read_bytes()
USE = Path(__file__).with_name("use_lasting.py")
# Makes all stored machine code outdated, so that its IR is compiled.
LATER = "from lanewise.bundles.stamps import REVISIONS; REVISIONS.update(cpu=0, gpu=0)"
KINDS = {"alias", "array", "class", "code", "complex", "dtype", "fixed member", "function"}
KINDS |= {"member", "method", "named", "number", "object", "own code", "partial", "record", "same"}
KINDS |= {"scalar", "table", "text", "tuple", "void"}


@pytest.fixture(scope="module", params=STORED)
def installed(request, tmp_path_factory):
    """Without its sources, so that nothing but the bundle can supply its kernels."""
    folder = tmp_path_factory.mktemp("stored")
    without_sources(shutil.copytree(STORED[request.param], folder / "lasting"))
    return folder


def test_each_version_is_stored():
    found = [Bundle("", (STORED[k] / "lanewise.bundle").read_bytes()).version for k in STORED]
    assert found == [*range(1, container.FORMAT_VERSION + 1)]


@pytest.mark.parametrize("name", ["cpu", pytest.param("opencl", marks=pytest.mark.needs("opencl"))])
def test_the_stored_bundle_runs_from_its_ir(installed, name):
    script = f"{LATER}; import runpy; runpy.run_path({str(USE)!r})"
    done = execute(sys.executable, "-c", script, name, paths=[installed])
    assert f'"{installed / "lasting" / "kernels.py"}", line 16, in saxpy' in done.stdout


@pytest.mark.parametrize("name", ["cpu", pytest.param("opencl", marks=pytest.mark.needs("opencl"))])
def test_the_stored_machine_code_runs_with_the_jit_off(installed, name):
    from lanewise.abi.cpu_target import native

    if stamps.platform_of(native().triple) != "x86_64-linux":
        pytest.skip("it was built for x86-64 Linux")
    done = execute(sys.executable, USE, name, paths=[installed], LANEWISE_JIT=0)
    assert "line 16, in saxpy" in done.stdout


@pytest.mark.parametrize("installed", [2, 3, 4], indirect=True)
@pytest.mark.parametrize("name", ["cpu", pytest.param("opencl", marks=pytest.mark.needs("opencl"))])
@pytest.mark.parametrize("jit", [0, 1])
def test_the_stored_bundle_tests_for_conflicts(installed, name, jit):
    script = USE.with_name("use_sharing.py")
    done = execute(sys.executable, script, name, paths=[installed], LANEWISE_JIT=jit)
    assert "out[i + by] = x[i] + 1" in done.stdout


@pytest.mark.parametrize("installed", [4], indirect=True)
@pytest.mark.parametrize("name", ["cpu", pytest.param("opencl", marks=pytest.mark.needs("opencl"))])
def test_the_stored_bundle_has_array_operations(installed, name):
    from lanewise.abi.cpu_target import native

    jit = int(stamps.platform_of(native().triple) != "x86_64-linux")
    script = f"import runpy; runpy.run_path({str(USE.with_name('use_arrays.py'))!r})"
    done = execute(sys.executable, "-c", script, name, paths=[installed], LANEWISE_JIT=jit)
    assert "ran" in done.stdout
    if name == "cpu":
        done = execute(sys.executable, "-c", f"{LATER}; {script}", name, paths=[installed])
        assert "ran" in done.stdout


@pytest.mark.parametrize("version", STORED)
def test_the_stored_bundle_has_every_kind_of_guard_and_no_path(version):
    bundle = Bundle("", data := (STORED[version] / "lanewise.bundle").read_bytes())
    entries = [entry for key in bundle.index["kernels"] for entry in bundle.entries(key)]
    kinds = {record[0] for entry in entries for _, record, _, _ in entry["observed"]}
    assert kinds == (KINDS | {"time"} if version >= 4 else KINDS)
    assert not [part for part in parts_of(data) if b"fixtures" in part or b".py" in part]


def test_every_field_of_an_artefact_is_stored_with_its_locations_anywhere(monkeypatch):
    where = Location("0", "f", 2, 4, 9, "    x = 1", Location("0", "g", 1, 0, -1, ""))
    about = {"layout": None, "extra": ((1, "load", (where,)), None)}
    monkeypatch.setattr(artefacts, "STORED", ("layout", "extra", "newer"))
    stored = json.loads(container.encoded({k: jobs._tagged(v) for k, v in about.items()}))
    code = execute.__code__
    caller = (code.co_filename, "g", code.co_firstlineno, 0, -1, "", None)
    placed = (code.co_filename, "f", code.co_firstlineno + 1, 4, 9, "    x = 1", caller)
    found = artefacts.stored_fields(stored, [execute], is_legacy=False)
    expected = {"layout": None, "extra": ((1, "load", (placed,)), None)}
    assert found == expected | {"hazards": hazards.Hazards()}


def test_any_damage_is_found_and_named():
    places = [*range(64), *range(64, len(DATA), 997), len(DATA) - 1]
    flipped = (DATA[:k] + bytes([DATA[k] ^ 4]) + DATA[k + 1 :] for k in places)
    others = [DATA + b"\n", DATA.replace(b"\n", b"\r\n"), b"version https://git-lfs" * 5]
    for data in (*flipped, *(DATA[:k] for k in places), *others):
        bundle = Bundle("the.bundle", data)
        assert bundle.fault.startswith("the.bundle is damaged: ")
        assert not bundle.entries("lasting.kernels:saxpy")


def test_a_later_version_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        data = container.Writer().finish({})
    assert "Upgrade Lanewise" in Bundle("the.bundle", data).fault


def test_a_stamp_follows_the_layouts(monkeypatch):
    """A change to plans alone costs a bundle its launcher, and none of its kernels."""
    sides = ("cpu", "gpu", "launcher")
    before = [*map(stamps.stamp, sides)]

    def changed():
        return [stamps.stamp.__wrapped__(a) != b for a, b in zip(sides, before, strict=True)]

    monkeypatch.setattr(host_layout, "STEP_WORDS", host_layout.STEP_WORDS + 1)
    assert changed() == [False, False, True]
    with monkeypatch.context() as patch:
        patch.setattr(scratch, "GRAIN", 2 * scratch.GRAIN)
        assert changed() == [False, True, True]
        patch.setattr(extents, "FIRST_BIT", extents.FIRST_BIT + 1)
        assert changed() == [True, True, True]
    monkeypatch.setattr(host_layout, "Job", host_layout.Pool)
    assert changed() == [True, False, True]
    monkeypatch.setattr(launches, "Header", launches.Status)
    assert changed() == [True, True, True]


def test_a_change_to_the_abi_is_considered():
    """Stamps follow numbers by themselves. This covers what the numbers mean."""
    texts = [entry.launcher_source("x86_64-unknown-linux-gnu")]
    texts += map(
        inspect.getsource,
        (extents, host_layout, launches, hazards, inspector, reports._word, reports._values),
    )
    texts.append(inspect.getsource(scratch))
    words = " ".join(texts).split()
    assert digest(words) == "6bd9e4c9bebecc2a23c4ae423c9e3caa", (
        "The launcher, the pool or a contract with kernels has changed. If code in an existing "
        "bundle could now go wrong, raise REVISIONS in bundles/stamps.py. Then put "
        "the new digest in this test."
    )


def test_each_registered_kernel_is_recognised_again():
    for case in {case.function: case for case in CASES}.values():
        arguments = case.arguments()
        kernel = lw.kernel(case.function, signatures=[arguments], **case.options)
        (request,) = requests(kernel._declaration)
        built = entries_of(kernel._declaration, {32})[:1]
        outputs = {job.key(): Output(b"", b"") for job in writing.launcher_jobs([]).values()}
        bundle = Bundle("", writing.assemble(built, [], outputs))
        (entry,) = bundle.entries(built[0].key)
        matcher = Matcher(bundle, entry, request.roots)
        assert matcher.mismatch() is None, case.name
        assert len(matcher.guards) == len(entry["observed"]), case.name
