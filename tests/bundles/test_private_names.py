"""A bundle depends on Lanewise's public names alone, whatever of its library a kernel reaches."""

import platform
import shutil
import sys
from pathlib import Path

import pytest

from tests.bundles.support import execute, parts_of, without_sources

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = {version: FIXTURES / f"bundle-version-{version}-library" for version in (1, 2)}
USE = Path(__file__).with_name("use_derived.py")

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the stored bundles were built for x86-64 Linux",
)


@pytest.fixture(params=STORED)
def installed(request, tmp_path):
    """A stored project without its source, so that only the bundle can supply its kernels."""
    without_sources(folder := shutil.copytree(STORED[request.param], tmp_path / "stored"))
    return folder


def test_a_stored_bundle_serves_subclasses_of_the_library_without_compiling(installed):
    execute(sys.executable, USE, paths=[installed], LANEWISE_JIT=0)
    data = (installed / "derived.lanewise.bundle").read_bytes()
    assert not [part for part in parts_of(data) if b"/tmp" in part or b".py" in part]
