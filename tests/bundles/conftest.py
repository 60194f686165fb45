import importlib
import sys
import weakref

import pytest

from lanewise.bundles import lookup
from lanewise.launch import variants
from tests.bundles.support import SHOP, Project


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The usual project, which no test may change, and what its first build said."""
    project = Project(tmp_path_factory.mktemp("shop"), SHOP)
    return project, project.build("--target", "cpu", "--jobs", "2")


@pytest.fixture(scope="session")
def least(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("least"), SHOP)
    project.build()
    return project


@pytest.fixture
def shop(least, tmp_path):
    """A copy of the usual project, built for one level of the CPU."""
    return least.copy(tmp_path / "copy")


@pytest.fixture
def use(monkeypatch, tmp_path):
    """Imports a module from a folder into this process, with the JIT off and an empty cache."""
    tops = set()

    def use(folder, name):
        tops.add(name.partition(".")[0])
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module(name)

    monkeypatch.setattr(variants, "_CACHES", weakref.WeakKeyDictionary())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("LANEWISE_JIT", "0")
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path / "cache"))
    yield use
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]


@pytest.fixture
def loads(monkeypatch):
    """The target and the facts of each piece of machine code that is taken from a bundle."""
    taken, real = [], lookup.BundledKernel.load

    def load(self):
        taken.append((self.variant["target"], self.variant["facts"]))
        return real(self)

    monkeypatch.setattr(lookup.BundledKernel, "load", load)
    return taken
