"""`lanewise build`, on real projects."""

import os
import signal
import subprocess
import sys

import pytest

from tests.bundles.support import (
    COMPILER,
    HEAD,
    LEAST,
    ON_X86,
    PRELUDE,
    SHOP,
    USE_SHOP,
    Project,
    compiled_in,
    execute,
)

EVERY = ["doubled", "flip", "lifted", "saxpy"]


def test_the_kernels_of_every_module_run_with_no_compiler_imported(built):
    project, done = built
    assert compiled_in(done) == EVERY
    assert f"{project.bundle}: 4 signatures (4 compiled, 0 up to date)" in done.stdout
    unused = "'lanewise.launcher.entry' in sys.modules"
    assert project.run(f"{USE_SHOP}\nprint({COMPILER}, {unused})").stdout == "[] False\n"


@pytest.mark.skipif(not ON_X86, reason="only x86-64 has several levels")
def test_the_cpu_has_three_levels(built):
    assert [*built[0].opened().index["targets"]] == ["cpu:avx2", "cpu:avx512", "cpu:baseline"]


def test_one_process_in_another_folder_writes_the_same_bytes(built, tmp_path):
    other = Project(tmp_path / "déjà vu", SHOP)
    other.build("--target", "cpu", "--jobs", "1", PYTHONHASHSEED=7)
    assert other.bundle.read_bytes() == built[0].bundle.read_bytes()
    assert not [*other.home.rglob("__pycache__")]


def test_the_flag_overrides_the_variable_which_overrides_the_project(shop):
    assert [*shop.opened().index["targets"]] == [LEAST]
    shop.build(LANEWISE_TARGETS="metal, CPU:neon")
    assert [*shop.opened().index["targets"]] == ["cpu:neon", "metal"]
    assert [key.split("-")[0] for key in shop.opened().index["launchers"]] == ["aarch64"]
    shop.build("--target", "metal", LANEWISE_TARGETS="nonsense")
    assert [*shop.opened().index["targets"]] == ["metal"]


def test_a_rebuild_compiles_only_the_callers_of_what_was_edited(shop):
    before = shop.bundle.stat().st_mtime_ns
    assert compiled_in(shop.build()) == []
    assert shop.bundle.stat().st_mtime_ns == before
    # This also moves every kernel of the file down a line.
    shop.edit("linear.py", "    return 2 * x", "    x = 3 * x\n    return x")
    assert compiled_in(shop.build()) == ["doubled"]
    shop.edit("helpers.py", "OFFSET = 1", "OFFSET = 2")
    assert compiled_in(shop.build()) == ["lifted"]
    shop.run(USE_SHOP.replace("2 * np.arange(9) + 11", "3 * np.arange(9) + 12"))
    incremental = shop.bundle.read_bytes()
    assert compiled_in(shop.build("--clean")) == EVERY
    assert shop.bundle.read_bytes() == incremental


def test_an_edit_that_a_pyc_file_hides_is_built(shop):
    shop.run("import shop.helpers", PYTHONDONTWRITEBYTECODE="")
    path = shop.package / "helpers.py"
    status = path.stat()
    path.write_text(path.read_text().replace("OFFSET = 1", "OFFSET = 2"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert compiled_in(shop.build()) == ["lifted"]


def test_the_bundle_goes_when_it_is_cleaned_or_has_no_kernel_left(shop):
    data = shop.bundle.read_bytes()
    assert shop.build("--clean-only").stdout == f"removed {shop.bundle}\n"
    assert not shop.bundle.exists()
    shop.bundle.write_bytes(data)
    shop.write("pyproject.toml", f'{HEAD}[tool.lanewise]\nexclude = ["shop.images", "*/linear.py"]')
    assert "no kernel" in shop.build().stdout
    assert not shop.bundle.exists()


@pytest.mark.parametrize(
    ("old", "new", "flags", "place", "complaint"),
    [
        ("x + by", "[x] + by", ["--clean"], "helpers.py:5", "lifted does not compile"),
        ("x + by", "lw.f64(x) + by", ["--target=metal"], "helpers.py:5", "has no doubles"),
        ("OFFSET = 1", "OFFSET = 1 / 0", [], 'helpers.py", line 1', "ZeroDivisionError"),
    ],
    ids=["in the frontend", "for one target", "at import"],
)
def test_an_error_names_its_line_and_keeps_the_bundle(shop, old, new, flags, place, complaint):
    before = shop.bundle.read_bytes()
    shop.edit("helpers.py", old, new)
    shop.edit("helpers.py", "\n\n\ndef", "\nimport lanewise as lw\n\ndef")
    errors = shop.build(*flags, status=1).stderr
    assert f"{shop.package / place}" in errors and complaint in errors
    assert f"{os.sep}lanewise{os.sep}" not in errors.replace(str(shop.home), "")
    assert shop.bundle.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="sends signals to a process group")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_build_keeps_the_bundle_and_leaves_no_process(shop, number, status):
    kernel = "@lw.kernel\ndef k{0}(x: lw.Array1[lw.f32]):\n    x[lw.index()] *= {0}\n"
    shop.write("src/shop/many.py", PRELUDE + "".join(map(kernel.format, range(200))))
    before, files = shop.bundle.read_bytes(), sorted(shop.package.iterdir())
    command = [sys.executable, "-m", "lanewise", "build", "--jobs", "2", shop.home]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        assert process.stderr.readline().startswith(b"[1/200]")
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        rest = process.stderr.read()  # which ends only when the workers have
    assert process.returncode == status and b"Traceback" not in rest and b"[200/" not in rest
    assert (shop.bundle.read_bytes(), sorted(shop.package.iterdir())) == (before, files)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_a_worker_that_is_still_starting_does_not_hear_ctrl_c(shop):
    kernel = "@lw.kernel\ndef k{0}(x: lw.Array1[lw.f32]):\n    x[lw.index()] *= {0}\n"
    shop.write("src/shop/many.py", PRELUDE + "".join(map(kernel.format, range(8))))
    hook = """
        import os, sys

        if any("worker_main" in word for word in sys.orig_argv):
            heard = os.getpgrp() == os.getpgid(os.getppid())  # a terminal signals a whole group
            with open(os.path.join(os.path.dirname(__file__), "heard"), "a") as file:
                print(heard, file=file)
            print("a worker starts", flush=True)
        """
    shop.write("hooks/sitecustomize.py", hook)
    command = (sys.executable, "-m", "lanewise", "build", "--jobs", 2, shop.home)
    done = execute(*command, paths=[shop.home / "hooks"])
    assert {*(shop.home / "hooks/heard").read_text().split()} == {"False"}
    assert "Traceback" not in done.stderr


def test_a_worker_that_is_killed_fails_the_build_and_keeps_the_bundle(shop):
    kernel = "@lw.kernel\ndef k{0}(x: lw.Array1[lw.f32]):\n    x[lw.index()] *= {0}\n"
    shop.write("src/shop/many.py", PRELUDE + "".join(map(kernel.format, range(8))))
    hook = "import os, sys\nif any('worker_main' in word for word in sys.orig_argv): os._exit(9)"
    shop.write("hooks/sitecustomize.py", hook)
    before, command = shop.bundle.read_bytes(), (sys.executable, "-m", "lanewise", "build", "-j2")
    done = execute(*command, shop.home, paths=[shop.home / "hooks"], status=1)
    assert "a process of the build was killed" in done.stderr and "Traceback" not in done.stderr
    assert shop.bundle.read_bytes() == before


def test_a_damaged_bundle_is_named_and_built_afresh(shop):
    whole = shop.bundle.read_bytes()
    shop.bundle.write_bytes(whole[:-1])
    assert f"{shop.bundle} is damaged" in shop.build().stderr
    assert shop.bundle.read_bytes() == whole


def test_a_lone_module_is_built_from_a_folder_below_and_runs_as_a_program(tmp_path):
    text = "@lw.kernel\ndef seven(x: lw.Array1[lw.i32]):\n    x[lw.index()] = 7\n"
    main = "if __name__ == '__main__':\n    seven[1](x := np.zeros(1, 'i4'))\n    print(x)\n"
    Project(tmp_path, {"pyproject.toml": HEAD, "shop.py": PRELUDE + text + main, "docs/a.md": ""})
    execute(sys.executable, "-m", "lanewise", "build", "--target", LEAST, cwd=tmp_path / "docs")
    assert (tmp_path / "shop.lanewise.bundle").is_file()
    assert execute(sys.executable, "-m", "shop", cwd=tmp_path, LANEWISE_JIT=0).stdout == "[7]\n"


def test_a_kernel_for_one_thread_needs_no_atomics_though_it_has_a_local_array(shop):
    source = """
@lw.kernel
def tally(keys: lw.Array1[lw.i64], counts: lw.Array1[lw.i64]):
    weights = lw.local(4, lw.i64)
    for k in range(4):
        weights[k] = k
    for k in range(len(keys)):
        counts[keys[k]] += weights[k % 4]
"""
    shop.write("src/shop/tallies.py", PRELUDE + source)
    shop.build("--target", "metal")
    shop.edit("tallies.py", "range(len(keys))", "range(lw.index(), len(keys), 64)")
    assert "no atomics on 64 bits" in shop.build("--target", "metal", status=1).stderr
