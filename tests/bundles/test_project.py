"""Reading `pyproject.toml`, choosing targets, and deciding which modules to import."""

import codecs

import pytest

from lanewise import cli
from lanewise.bundles.builder.project import read_project
from lanewise.bundles.builder.scanning import may_hold_kernels, modules_of
from lanewise.bundles.builder.targets import choose_targets
from tests.bundles.support import HEAD, Project

SETTINGS = f'{HEAD}authors = [{{name = "Zoë"}}]\n[tool.lanewise]\ntargets = ["metal", "cpu:neon"]\n'


@pytest.fixture(autouse=True)
def _no_override(monkeypatch):
    monkeypatch.delenv("LANEWISE_TARGETS", raising=False)


def project_with(home, settings, *files):
    Project(home, dict.fromkeys(files or ["src/shop/__init__.py"], ""))
    data = settings if isinstance(settings, bytes) else settings.encode()
    (home / "pyproject.toml").write_bytes(data)
    return read_project(home)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SETTINGS.replace("\n", "\r\n").encode(),
        SETTINGS.replace("\n", "\r").encode(),
        SETTINGS.encode("utf-16"),
        SETTINGS.encode("cp1252"),
        SETTINGS.replace('["metal", "cpu:neon"]', '" Metal,CPU:neon, metal"').encode(),
        f'tool.lanewise.targets = [\n\t"cpu:neon", # Arm\n\t"metal",\n]\n{HEAD}'.encode(),
    ],
    ids=["Notepad", "carriage returns", "PowerShell", "Windows-1252", "one string", "dotted"],
)
def test_the_settings_are_read_however_they_were_saved(tmp_path, saved):
    targets = choose_targets(project_with(tmp_path, saved))
    assert [target.name for target in targets] == ["cpu:neon", "metal"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('[tool.lanewise]\ntarget = ["cpu"]', "no key 'target'. Did you mean 'targets'"),
        ("[tool.lanewise]\nspeed = 1", "Its keys are targets, packages, exclude"),
        ('[tool.lanwise]\ntargets = ["cpu"]', r"Did you mean \[tool.lanewise\]"),
        ('[tools.lanewise]\ntargets = ["cpu"]', r"Did you mean \[tool.lanewise\]"),
        ('[[tool.lanewise]]\ntargets = ["cpu"]', "must be one table"),
        ('[tool.lanewise]\ntargets = ["cdua"]', "pyproject.toml: .*Did you mean 'cuda'"),
        ('[tool.lanewise]\ntargets = ["cpu:avx-2"]', "Did you mean 'cpu:avx2'"),
        ("[tool.lanewise]\ntargets = [1]", "must be a list of strings"),
        ("[tool.lanewise]\ntargets = []", "targets is empty"),
        ('[tool.lanewise]\npackages = ["src/shpo"]', "Did you mean 'src/shop'"),
        ("[tool.lanewise]\ntargets = [cpu]", "not valid TOML.*line 5"),
    ],
)
def test_a_mistake_in_the_settings_says_what_was_meant(tmp_path, settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        choose_targets(project_with(tmp_path, HEAD + settings))


KEYS = [
    *("project.name", "tool.lanewise", "tool.hatch.build.packages"),
    *(f"tool.lanewise.{key}" for key in ("targets", "packages", "exclude")),
    "tool.hatch.build.targets.wheel.packages",
]
MALFORMED = {
    "a number": " = 3",
    "a list of tables": " = [{a = 1}]",
    "deep arrays": " = " + "[" * 5000 + "]" * 5000,
    "deep tables": ".a" * 1500 + " = 1",
    "a long number": " = " + "9" * 5000,
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_any_key_of_the_wrong_form_is_a_message(tmp_path, capsys, kind):
    Project(tmp_path, {"src/shop/__init__.py": ""})
    for key in KEYS:
        (tmp_path / "pyproject.toml").write_text(key + MALFORMED[kind])
        assert cli.main(["build", str(tmp_path)]) == 1, key
        message = capsys.readouterr().err
        assert message.startswith(f"lanewise: error: {tmp_path / 'pyproject.toml'}")
        assert len(message) < len(str(tmp_path)) + 300


def test_a_place_that_is_no_project(tmp_path):
    with pytest.raises(ValueError, match=r"no pyproject\.toml in"):
        read_project(tmp_path)
    with pytest.raises(ValueError, match="no folder"):
        read_project(tmp_path / "absent")
    with pytest.raises(ValueError, match="no package was found"):
        project_with(tmp_path, HEAD, "tests/__init__.py")


@pytest.mark.parametrize(
    ("settings", "files", "modules"),
    [
        ("", ["shop/a.py", "other/__init__.py"], ["shop.a"]),
        ("", ["src/a/__init__.py", "src/b.py", "src/x.egg-info/c.py"], ["a", "b"]),
        ("", ["src/acme/fast/__init__.py"], ["acme.fast"]),
        ("", ["a/__init__.py", "tests/__init__.py", "setup.py"], ["a"]),
        ("", ["shop/__main__.py", "shop/tests/a.py", "shop/test_b.py", "shop/c.py"], ["shop.c"]),
        ('[tool.hatch.build.targets.wheel]\npackages = ["lib/a"]', ["lib/a/b.py"], ["a.b"]),
        ("[tool.lanewise]\npackages = 'src\\a\\'", ["src/a/b.py", "src/c/d.py"], ["a.b"]),
        ('[tool.lanewise]\npackages = ["a.b"]', ["a/__init__.py", "a/b/c.py"], ["a.b.c"]),
        ('[tool.lanewise]\nexclude = ["shop/a/"]', ["shop/a/b.py", "shop/ab.py"], ["shop.ab"]),
    ],
)
def test_the_modules_of_each_layout(tmp_path, settings, files, modules):
    project = project_with(tmp_path, HEAD + settings, *files)
    assert [source.name for source in modules_of(project)] == modules


def test_only_modules_that_may_make_a_kernel_are_imported(tmp_path):
    makers = {
        "plain": "import lanewise\n@lanewise.kernel\ndef k(): ...\n",
        "renamed": "from lanewise import kernel as gpu\n@gpu\ndef a(): ...\n",
        "shared": "import lanewise as lw\nfast = lw.kernel(math='fast')\n",
        "decorated": "from .shared import fast as quick\n@quick\ndef b(): ...\n",
        "made": "from shop import factory\nTABLE = {n: factory.make(n) for n in (1, 2)}\n",
        "varied": "from .plain import k\nexact = k.options(math='exact')\n",
        "broken": "import lanewise as lw\n@lw.kernel\ndef (:\n",
    }
    others = {
        "factory": "import lanewise as lw\ndef make(n):\n    return lw.kernel(lambda: n)\n",
        "launches": "from .plain import k\ndef go():\n    k[1]()\ngo()\n",
        "program": "from .factory import make\nif __name__ == '__main__':\n    make(1)\n",
        "unrelated": "import cv2\nkernel = cv2.kernel(3)\nprint(kernel)\n",
        "mentions": "import lanewise as lw\n# lw.kernel\nTYPE = lw.f32\n",
    }
    files = {f"shop/{name}.py": text for name, text in (makers | others).items()}
    Project(tmp_path, files | {"pyproject.toml": HEAD})
    found = may_hold_kernels(modules_of(read_project(tmp_path)))
    assert {source.path.stem for source in found} == makers.keys()
