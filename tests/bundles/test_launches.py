"""What a launch does with a bundle: which entry it takes, and which it must not."""

import array
import shutil

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import extents
from lanewise.bundles import lookup, stamps
from lanewise.launch import variants
from tests.bundles.support import (
    LEAST,
    ON_X86,
    PRELUDE,
    SHOP,
    USE_SHOP,
    Project,
    without_sources,
)
from tests.harness import devices

KINDS = """
import array

@lw.kernel(signatures=[(array.array("i", [0]),)])
def average(x):
    x[lw.index()] = x[lw.index()] * 4 // 4

@lw.struct
class Cell:
    mass: lw.f32

    def weight(self):
        return self.mass * 2

@lw.kernel
def weigh(cells: lw.Array1[Cell], out: lw.Array1[lw.f32]):
    cell = Cell(cells[lw.index()].mass + 0.5)
    out[lw.index()] = cell.weight() if cell else -1

@lw.kernel(signatures=[(np.zeros((9, 3), "u1"), 2), (lw.Array2[lw.i32], 5)])
def fill(image, value: lw.Const[int]):
    image[lw.index2()] = value

@lw.kernel(signatures=[(np.zeros(9, "i4"),) * 2])
def negate(x, out):
    out[:] = -x

@lw.kernel
def copy(x: lw.Array1[lw.i32], *, out: lw.Array1[lw.i32] | None = None):
    (x if out is None else out)[lw.index()] = x[lw.index()] + 1

def make(n):
    @lw.kernel
    def times(x: lw.Array1[lw.i32]):
        x[lw.index()] *= n
    return times

TIMES = {n: make(n) for n in (3, 4)}
unchecked = copy.options(checks=False)

@lw.kernel
def places(x: lw.Array1[lw.i32]):
    x[lw.index()] = lw.group.thread()

pairs = places.options(group=2)

@lw.kernel
def ungrouped(x: lw.Array1[lw.i32]):
    x[lw.index()] = lw.group.thread()

@lw.kernel
def untyped(x):
    x[lw.index()] = 1

@lw.kernel(signatures=[])
def unwanted(x):
    x[lw.index()] = [1]
"""


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    files = {"pyproject.toml": SHOP["pyproject.toml"], "src/shop/kinds.py": PRELUDE + KINDS}
    project = Project(tmp_path_factory.mktemp("kinds"), files)
    return project, project.build().stderr


@pytest.fixture
def k(kinds, use, tmp_path):
    return use(kinds[0].copy(tmp_path / "copy").package.parent, "shop.kinds")


@pytest.fixture
def linear(shop, use):
    return use(shop.package.parent, "shop.linear")


def after(kernel, *numbers):
    x = np.array(numbers, np.int32)
    kernel[len(x)](x)
    return x.tolist()


def test_unions_closures_and_options_that_exist_at_import_are_built(k):
    assert after(k.copy, 1, 2) == after(k.unchecked, 1, 2) == [2, 3]
    k.copy[2](np.array([5, 6], np.int32), out=(out := np.zeros(2, np.int32)))
    assert out.tolist() == [6, 7]
    assert (after(k.TIMES[3], 2), after(k.TIMES[4], 2), after(k.make(4), 3)) == ([6], [8], [12])
    assert after(k.pairs, 9, 9, 9, 9) == after(k.places.options(group=2), 9, 9, 9, 9) == [0, 1] * 2
    assert after(k.copy.options(group=8, device="cpu"), 1) == [2]


def test_what_cannot_be_built_is_named_and_left_to_the_jit(kinds, k, monkeypatch):
    skipped = [line for line in kinds[1].splitlines() if line.startswith("skipped")]
    assert len(skipped) == 2
    assert "ungrouped cannot be built without a group" in skipped[0]
    assert "untyped cannot be built from its annotations: 'x' has no type" in skipped[1]
    with pytest.raises(lw.CompileError, match=r"(?s)^untyped\(x: Array1\[i32\]\).*It is not in"):
        after(k.untyped, 0)
    monkeypatch.setenv("LANEWISE_JIT", "1")
    assert after(k.untyped, 0) == [1]


def test_the_most_special_variant_that_holds_is_taken(k, loads):
    for image in (np.zeros((4, 3), "u1"), np.zeros((4, 5), "u1"), np.zeros((4, 6), "u1")[:, ::2]):
        k.fill[image.shape](image, 2)
        assert (image == 2).all() and (
            image if image.base is None else image.base
        ).sum() == 2 * image.size
    assert [facts for _, facts in loads] == [[3 | 3 << 2], [3], [0]]


def test_an_array_operation_takes_the_variant_for_its_extents_and_its_overlap(k, loads):
    for length, shift in ((9, 20), (10, 20), (1, 20), (9, 1)):
        ours, theirs = np.arange(30, dtype=np.int32), np.arange(30, dtype=np.int32)
        k.negate[1](ours[:length], ours[shift : shift + length])
        theirs[shift : shift + length] = -theirs[:length]
        assert (ours == theirs).all()
    assumed = [dict(extents.by_axis(facts[0])).get(-1) for _, facts in loads]
    assert assumed == [extents.SEVERAL | 9, extents.SEVERAL, None, None]


@pytest.mark.skipif(not ON_X86, reason="only x86-64 has several levels")
def test_the_level_is_the_widest_that_the_processor_has(built, use, loads, monkeypatch):
    from lanewise.abi import cpu_target

    linear, avx2 = use(built[0].package.parent, "shop.linear"), cpu_target.level("avx2")
    if not cpu_target.native().has("avx2"):
        pytest.skip("this processor lacks AVX2")
    monkeypatch.setattr(cpu_target, "host", lambda: avx2)
    assert after(linear.doubled, 4) == [8]
    lacking = cpu_target.native()._replace(
        features=cpu_target.native().features.replace("+bmi2", "-bmi2")
    )
    monkeypatch.setattr(cpu_target, "native", lambda: lacking)
    assert after(linear.lifted, 4) == [15]
    assert [name for name, _ in loads] == ["cpu:avx2", "cpu:baseline"]


def test_a_python_buffer_has_an_entry_of_its_own(k):
    """Its items are Python's numbers, which do not wrap as an annotated array's do."""
    numbers = array.array("i", [1, 2**30])
    k.average[2](numbers)
    assert numbers.tolist() == [1, 2**30]
    with pytest.raises(lw.CompileError, match=r"(?s)x: array as Array1\[i32\].*`signatures`"):
        k.copy[2](numbers)


def test_any_kind_of_array_serves(linear):
    class Lender:
        def __init__(self, values):
            self.__array_interface__ = values.__array_interface__

    numbers = np.array([1, 2, 3], np.int32)
    linear.doubled[3](Lender(numbers))
    assert numbers.tolist() == [2, 4, 6]
    frozen = np.zeros(3, np.int32)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        linear.doubled[3](frozen)


def test_a_launch_that_is_not_bundled_names_the_kernel_and_the_signature(k):
    image = np.zeros((2, 2), np.int32)
    with pytest.raises(
        lw.CompileError,
        match=r"(?s)^fill\(image: Array2\[i32\], value=6\) .* LANEWISE_JIT is 0.*this signature",
    ):
        k.fill[2, 2](image, 6)
    with pytest.raises(lw.CompileError, match=r"not for .*math='fast'"):
        k.fill.options(math="fast")[2, 2](image, 5)
    with pytest.raises(lw.CompileError, match=r"not for .*independent=True"):
        k.fill.options(independent=True)[2, 2](image, 5)
    with pytest.raises(lw.CompileError, match="n has changed since"):
        after(k.make(5), 1)
    assert not image.any()


def test_with_no_bundle_even_the_launcher_is_not_compiled(shop):
    shop.bundle.unlink()
    errors = shop.run(USE_SHOP, status=1).stderr
    assert "saxpy(a: float, x: Array1[f32], y: Array1[f32]) would have to be compiled" in errors
    assert "has no bundle" in errors


def test_a_kernel_that_was_refused_gets_its_fast_path_once_the_jit_is_on(shop):
    shop.bundle.unlink()
    shop.run("""
        import os
        from shop.linear import doubled

        x, calls = np.ones(1, np.int32), []
        try:
            doubled[1](x)
        except lw.CompileError:
            os.environ["LANEWISE_JIT"] = "1"
        doubled[1](x)
        launch = doubled[1]
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame))
        launch(x)
        sys.setprofile(None)
        assert (x[0], calls) == (4, []), calls
        """)


def test_the_switch_takes_no_other_value(k, monkeypatch):
    monkeypatch.setenv("LANEWISE_JIT", "maybe")
    with pytest.raises(ValueError, match="LANEWISE_JIT must be 0 or 1"):
        after(k.untyped, 0)


def is_stale(monkeypatch, launch, culprit):
    """Gives what the launch does once it may compile."""
    with pytest.raises(lw.CompileError, match=f"{culprit} has changed since"):
        launch()
    monkeypatch.setenv("LANEWISE_JIT", "1")
    return launch()


@pytest.mark.parametrize(
    ("file", "old", "new", "culprit", "expected"),
    [
        ("linear.py", "= helpers.lift(", "= -helpers.lift(", "lifted", -12),
        ("helpers.py", "x + by", "x - by", "helpers.lift", -8),
        ("helpers.py", "by=10", "by=20", r"helpers.lift\[-1\]", 22),
        ("helpers.py", "OFFSET = 1", "OFFSET = 2", "OFFSET", 13),
    ],
)
def test_an_edited_source_is_not_run_stale(
    shop, use, monkeypatch, file, old, new, culprit, expected
):
    shop.edit(file, old, new)
    linear = use(shop.package.parent, "shop.linear")
    assert after(linear.doubled, 1) == [2]
    assert is_stale(monkeypatch, lambda: after(linear.lifted, 1), culprit) == [expected]


@pytest.mark.parametrize("launched", [False, True])
def test_a_patched_helper_is_not_run_stale(linear, monkeypatch, launched):
    assert not launched or after(linear.lifted, 1) == [12]
    monkeypatch.setattr(linear.helpers, "lift", linear.double)
    assert is_stale(monkeypatch, lambda: after(linear.lifted, 1), "helpers.lift") == [2]


def test_a_method_that_a_struct_gains_is_seen(k, monkeypatch):
    def launch():
        k.weigh[1](np.ones(1, lw.dtype(k.Cell)), out := np.zeros(1, np.float32))
        return out[0]

    assert launch() == 3
    k.Cell.__bool__ = lambda self: False
    with pytest.raises(lw.CompileError, match="Cell has changed since"):
        launch()
    monkeypatch.setenv("LANEWISE_JIT", "1")
    assert launch() == -1


def test_a_field_whose_type_was_edited_is_seen(kinds, use, tmp_path):
    project = kinds[0].copy(tmp_path / "copy")
    project.edit("kinds.py", "mass: lw.f32", "mass: lw.i32")
    k = use(project.package.parent, "shop.kinds")
    with pytest.raises(lw.CompileError, match="LANEWISE_JIT is 0"):
        k.weigh[1](np.ones(1, lw.dtype(k.Cell)), np.zeros(1, np.float32))


def test_a_failed_check_names_the_file_and_the_line_where_they_are_now(shop, use):
    shop.edit("linear.py", "def double(", "# a new line\ndef double(")
    linear = use(shop.package.parent, "shop.linear")
    with pytest.raises(IndexError) as caught:
        linear.doubled[2](np.zeros(1, np.int32))
    lines = (shop.package / "linear.py").read_text().splitlines()
    line = lines.index("    x[lw.index()] = double(x[lw.index()])") + 1
    assert f'"{shop.package / "linear.py"}", line {line}, in doubled' in str(caught.value)


def test_pyc_files_alone_are_enough_and_are_checked_too(shop, use, tmp_path):
    shop.edit("helpers.py", "x + by", "x - by")
    without_sources(shop.package, optimise=2)
    moved = shutil.move(shop.package.parent, tmp_path / "moved")
    linear = use(moved, "shop.linear")
    assert after(linear.doubled, 3) == [6]
    with pytest.raises(IndexError) as caught:
        linear.doubled[2](np.zeros(1, np.int32))
    assert str(moved / "shop" / "linear.py") in str(caught.value)
    with pytest.raises(lw.CompileError, match=r"helpers\.lift has changed"):
        after(linear.lifted, 1)


def test_a_package_in_a_zip_archive(shop, use, tmp_path):
    archive = shutil.make_archive(tmp_path / "shop", "zip", shop.package.parent)
    assert after(use(archive, "shop.linear").doubled, 3) == [6]


@pytest.mark.needs("opencl")
def test_a_bundle_for_the_cpu_runs_on_opencl_without_its_sources(shop):
    without_sources(shop.package)
    on_device = """
device = lw.device("opencl")
buffer = device.array(np.arange(4, dtype=np.int32))
doubled[4](buffer)
print(buffer.numpy())
try:
    doubled.options(device=device)[10](n)
except IndexError as error:
    print(error)
"""
    printed = shop.run(USE_SHOP + on_device, jit=True, LANEWISE_DEVICE="opencl").stdout
    assert printed.startswith("[0 2 4 6]\nindex 9 is out of bounds")
    assert f'"{shop.package / "linear.py"}", line 17, in doubled' in printed


@pytest.mark.needs("opencl")
def test_finishing_ir_is_compiling(linear):
    with pytest.raises(lw.CompileError, match=f"(?s)compiled for opencl.*was built for {LEAST}"):
        after(linear.doubled.options(device=devices.present("opencl")), 1)


def test_general_code_gives_way_once_it_has_cost_what_compiling_would(linear, loads, monkeypatch):
    monkeypatch.setenv("LANEWISE_JIT", "1")
    x, code = np.ones(8, np.int32), linear.doubled.__wrapped__.__code__
    held = variants.cache_for(code)
    held.tier_up.threshold = 1e6
    linear.doubled[4](x[::2])
    linear.doubled[4](x[::2])
    assert ([facts for _, facts in loads], held.count()) == ([[0]], 0)
    held.tier_up.threshold = 1e-12
    linear.doubled[4](x[::2])
    assert held.count() == 0
    linear.doubled[4](x[::2])
    assert (len(loads), held.count(), x.tolist()) == (1, 1, [16, 1] * 4)


def test_general_code_stays_with_a_warning_if_there_is_no_compiler(linear, monkeypatch):
    def lacking(_, detail):
        raise lw.DeviceError("no compiler")

    monkeypatch.setenv("LANEWISE_JIT", "1")
    monkeypatch.setattr(lookup.BundledKernel, "finish", lacking)
    variants.cache_for(linear.doubled.__wrapped__.__code__).tier_up.threshold = 0
    x = np.ones(4, np.int32)
    with pytest.warns(lw.KernelWarning, match="doubled keeps to general code.*no compiler"):
        linear.doubled[2](x[::2])
    assert x.tolist() == [2, 1, 2, 1]


def test_code_for_another_abi_is_replaced_by_its_ir(shop, use, loads, monkeypatch):
    without_sources(shop.package)
    linear = use(shop.package.parent, "shop.linear")
    monkeypatch.setattr(stamps, "stamp", lambda side: "of a later release")
    with pytest.raises(lw.CompileError, match="is for another platform or release"):
        after(linear.lifted, 1)
    monkeypatch.setenv("LANEWISE_JIT", "1")
    assert (after(linear.lifted, 1), loads) == ([12], [])


def test_a_damaged_bundle_is_named(shop, use, monkeypatch):
    data = bytearray(shop.bundle.read_bytes())
    data[len(data) // 2] ^= 1
    shop.bundle.write_bytes(data)
    linear = use(shop.package.parent, "shop.linear")
    with pytest.raises(lw.CompileError, match=r"lanewise\.bundle is damaged"):
        after(linear.doubled, 1)
    monkeypatch.setenv("LANEWISE_JIT", "1")
    with pytest.warns(lw.KernelWarning, match=r"lanewise\.bundle is damaged"):
        assert after(linear.doubled, 1) == [2]
