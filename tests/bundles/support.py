"""Temporary projects, and the processes that build and use them."""

import os
import platform
import py_compile
import shutil
import subprocess
import sys
import tempfile
import textwrap
import zlib
from pathlib import Path

import lanewise as lw
from lanewise.bundles.container import Bundle

ON_X86 = platform.machine().lower() in ("x86_64", "amd64")
LEAST = "cpu:baseline" if ON_X86 else "cpu:neon"
PRELUDE = "import numpy as np\nimport lanewise as lw\n"
HEAD = '[project]\nname = "shop"\nversion = "1.0"\n'
COMPILER = "[m for m in sys.modules if m.startswith(('lanewise.frontend', 'lanewise.passes'))]"

SHOP = {
    "pyproject.toml": f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n',
    "src/shop/__init__.py": "",
    "src/shop/helpers.py": """
        OFFSET = 1


        def lift(x, by=10):
            return x + by + OFFSET
        """,
    "src/shop/linear.py": """
        import lanewise as lw
        from shop import helpers


        def double(x):
            return 2 * x


        @lw.kernel
        def saxpy(a: float, x: lw.Array1[lw.f32], y: lw.Array1[lw.f32]):
            i = lw.index()
            y[i] = a * x[i] + y[i]


        @lw.kernel
        def doubled(x: lw.Array1[lw.i32]):
            x[lw.index()] = double(x[lw.index()])


        @lw.kernel
        def lifted(x: lw.Array1[lw.i32]):
            x[lw.index()] = helpers.lift(x[lw.index()])
        """,
    "src/shop/images/__init__.py": "",
    "src/shop/images/flip.py": """
        from lanewise import Array2, index2, kernel, u8


        @kernel
        def flip(image: Array2[u8], out: Array2[u8]):
            row, column = index2()
            out[row, column] = image[row, image.shape[1] - 1 - column]
        """,
    "src/shop/plots.py": "import a_package_that_is_not_installed\n",
}
USE_SHOP = """
from shop.images.flip import flip
from shop.linear import doubled, lifted, saxpy

x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
saxpy[100](2, x, y)
saxpy[50](1, x[::-2], y=y[::2])
assert (y == 2 * x + 1 + np.where(x % 2, 0, 99 - x)).all()
n = np.arange(9, dtype=np.int32)
doubled[9](n)
lifted[9](n)
assert (n == 2 * np.arange(9) + 11).all()
image = np.arange(60, dtype=np.uint8).reshape(20, 3)
for given in (image, image.T, np.tile(image, 5)):
    out = np.zeros(given.shape, np.uint8)
    flip[given.shape](given, out)
    assert (out == given[:, ::-1]).all()
"""


def execute(*command, status=0, cwd=None, **settings):
    """With an empty cache, so that only a bundle can save a compilation."""
    with tempfile.TemporaryDirectory() as cache:
        paths = [str(Path(lw.__file__).parents[1]), *map(str, settings.pop("paths", ()))]
        inherited = {k: v for k, v in os.environ.items() if k != "LANEWISE_TARGETS"}
        defaults = {"PYTHONPATH": os.pathsep.join(paths), "LANEWISE_CACHE": cache}
        env = {key: str(value) for key, value in (inherited | defaults | settings).items()}
        done = subprocess.run(
            [*map(str, command)], env=env, cwd=cwd or cache, capture_output=True, text=True
        )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def without_sources(folder, optimise=0):
    for path in [*folder.rglob("*.py")]:
        py_compile.compile(path, path.with_suffix(".pyc"), doraise=True, optimize=optimise)
        path.unlink()


class Project:
    def __init__(self, home, files=None):
        self.home, self.package = home, home / "src" / "shop"
        self.bundle = self.package / "lanewise.bundle"
        for name, text in (files or {}).items():
            self.write(name, text)

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.package / name).read_text(encoding="utf-8")
        assert old in text
        (self.package / name).write_text(text.replace(old, new), encoding="utf-8")
        shutil.rmtree((self.package / name).parent / "__pycache__", ignore_errors=True)

    def copy(self, home):
        shutil.copytree(self.home, home, ignore=shutil.ignore_patterns("__pycache__"))
        return Project(home)

    def build(self, *flags, **settings):
        return execute(sys.executable, "-m", "lanewise", "build", self.home, *flags, **settings)

    def run(self, code, *, jit=False, **settings):
        script = f"import sys\n{PRELUDE}{textwrap.dedent(code)}"
        settings = {"paths": [self.package.parent], "LANEWISE_JIT": int(jit)} | settings
        return execute(sys.executable, "-c", script, **settings)

    def opened(self):
        return Bundle(str(self.bundle), self.bundle.read_bytes())


def compiled_in(done):
    """The kernels that a build's progress names."""
    lines = [line for line in done.stderr.splitlines() if line.startswith("[")]
    return sorted(line.partition("(")[0].rpartition(".")[2] for line in lines)


def parts_of(data):
    rest = data[48:]
    while rest:
        reader = zlib.decompressobj()
        yield reader.decompress(rest)
        rest = reader.unused_data
