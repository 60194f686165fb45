"""A bundle depends on Lanewise's public names alone, whatever of its library a kernel reaches."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.bundles import public_names
from lanewise.bundles.matching import Matcher
from lanewise.bundles.stored_guards import checksummed
from lanewise.language.structs import field_names
from tests.bundles.support import LEAST, execute, parts_of, without_sources

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = {version: FIXTURES / f"bundle-version-{version}-library" for version in (1, 2, 3, 4)}
USE = Path(__file__).with_name("use_derived.py")
BUNDLE = "derived.lanewise.bundle"

# What a later release may call each private part of the library that `derived.py` reaches.
RENAMED = {
    **{name: f"Later{name}" for name in ("Componentwise", "Vector", "Matrix", "Kernel")},
    **{name: f"{name}_later" for name in ("_combine", "_map", "_over", "_require")},
    "__lw_arguments__": "__lw_spread__",
    "with_snippets": "wrapper",
    "vectors": "small_vectors",
}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """The stored project, as this release builds it."""
    folder = tmp_path_factory.mktemp("fresh") / "project"
    shutil.copytree(STORED[2], folder, ignore=shutil.ignore_patterns(BUNDLE))
    execute(sys.executable, "-m", "lanewise", "build", folder, "--target", LEAST, "--jobs", 1)
    return folder


@pytest.fixture(params=[*STORED, "fresh"])
def installed(request, tmp_path):
    """The project without its source, so that only its bundle can supply its kernels."""
    if request.param in STORED and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("it was built for x86-64 Linux")
    original = STORED.get(request.param) or request.getfixturevalue("fresh")
    without_sources(folder := shutil.copytree(original, tmp_path / "installed"))
    return folder


@pytest.fixture(scope="module")
def later_release(tmp_path_factory):
    """A folder with a copy of Lanewise whose private names all differ."""
    folder = tmp_path_factory.mktemp("later")
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(lw.__file__).parent, folder / "lanewise", ignore=ignored)
    for path in [*package.rglob("vectors.py")]:
        path.rename(path.with_stem(RENAMED["vectors"]))
    pattern, met = re.compile(rf"\b({'|'.join(RENAMED)})\b"), set()
    for path in package.rglob("*.py"):
        if path.name != "migration.py":
            text = path.read_text(encoding="utf-8")
            met.update(pattern.findall(text))
            if path.match("language/native.py"):  # which also swaps the cells of its wrapper
                text = re.sub(r"\bdeclaration\b", "written", text)
            path.write_text(pattern.sub(lambda name: RENAMED[name[0]], text), encoding="utf-8")
    assert met == RENAMED.keys()
    return folder


def test_it_serves_subclasses_of_the_library_without_compiling(installed):
    execute(sys.executable, USE, paths=[installed], LANEWISE_JIT=0)
    data = (installed / BUNDLE).read_bytes()
    assert not [part for part in parts_of(data) if b"/tmp" in part or b".py" in part]


def test_it_serves_after_the_private_names_have_changed(installed, later_release):
    script = f"import runpy, lanewise; runpy.run_path({str(USE)!r}); print(lanewise.vec3.__mro__)"
    paths = os.pathsep.join(map(str, (later_release, installed)))
    done = execute(sys.executable, "-c", script, PYTHONPATH=paths, LANEWISE_JIT=0)
    assert "small_vectors.LaterVector" in done.stdout


@pytest.mark.parametrize("installed", [3, "fresh"], indirect=True)
def test_from_version_3_it_holds_no_private_name(installed):
    everything = b"\n".join(parts_of((installed / BUNDLE).read_bytes())).decode(errors="replace")
    assert "vec3.length" in everything
    assert not re.findall(rf"\b({'|'.join(RENAMED)}|declaration)\b", everything)


def test_each_public_class_of_the_library_is_known_to_bundles():
    assert {*public_names.CLASSES} == {n for n in lw.__all__ if field_names(getattr(lw, n))}


@pytest.mark.parametrize("version", [1, 2])
def test_an_early_entry_for_two_kernels_does_not_serve_one_that_is_met_twice(version):
    form, paths = ("object", "lanewise:Kernel", ()), [(("argument", k),) for k in range(2)]
    record = form if version == 1 else checksummed(form)
    entry = {"observed": [(path, record, False, "") for path in paths]}

    def mismatch(*kernels):
        roots = dict(zip(paths, kernels, strict=True))
        return Matcher(SimpleNamespace(version=version), entry, roots).mismatch()

    first, second = lw.kernel(lambda: None), lw.kernel(lambda: None)
    assert mismatch(first, second) is None
    assert mismatch(first, first).path == paths[1]


@lw.native(opencl="{x}")
def unchanged(x: lw.u32) -> lw.u32:
    return x


class Zero:
    """A method that is no function."""

    def __call__(self, _):
        return lw.vec3(0.0)


@pytest.mark.parametrize(
    ("owner", "name", "value", "kernel"),
    [
        ("Colour", "_map", lambda self, _: self, "colours"),
        ("Colour", "_map", Zero(), "colours"),
        ("Colour", "length", lw.vec3.min, "colours"),
        ("Colour", "cross", lw.vec2.cross, "colours"),
        ("", "length", lw.mat3.max, "borrowed"),
        ("", "ones", unchanged, "borrowed"),
    ],
)
def test_an_override_of_the_library_is_noticed(installed, use, owner, name, value, kernel):
    derived = use(installed, "derived")
    setattr(getattr(derived, owner, derived), name, value)
    with pytest.raises(lw.CompileError, match="has changed since"):
        getattr(derived, kernel)[1](np.ones(5, np.float32))
