"""The hatchling plugin behind `[tool.hatch.build.hooks.lanewise]`. Only hatchling imports it."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from lanewise.bundles.builder.project import KEYS, read_project
from lanewise.bundles.container import Bundle

# A bundle is loaded by Lanewise and links against no library, so it needs no more of a system than
# its calling convention. These are the oldest tags that installers know for each.
_TAGS = {
    "x86_64-linux": "manylinux_2_17_x86_64",
    "aarch64-linux": "manylinux_2_17_aarch64",
    "x86_64-darwin": "macosx_10_9_x86_64",
    "aarch64-darwin": "macosx_11_0_arm64",
    "x86_64-windows": "win_amd64",
    "aarch64-windows": "win_arm64",
}
# Hooks that are known to add no compiled code. Any other may need a narrower tag.
_PURE_HOOKS = {"lanewise", "version", "vcs"}


def wheel_tag(platforms: set[str]) -> str | None:
    """The tag for these platforms. It names no Python or NumPy, since a bundle checks those."""
    if not platforms <= _TAGS.keys():
        return None
    tags = sorted(_TAGS[name] for name in platforms)
    if platform.libc_ver()[0] != "glibc":
        tags = [tag.replace("manylinux_2_17", "musllinux_1_1") for tag in tags]
    return f"py3-none-{'.'.join(tags)}"


class LanewiseHook(BuildHookInterface[Any]):
    PLUGIN_NAME = "lanewise"

    def _run(self, *flags: str) -> None:
        """Run `lanewise build` in a process of its own, since it imports the project."""
        command = [sys.executable, "-P", "-m", "lanewise", "build", self.root, *flags]
        if subprocess.run(command, check=False).returncode:
            raise SystemExit("lanewise build failed, for the reason above")

    def clean(self, versions: list[str]) -> None:
        self._run("--clean-only")

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Build the bundles of a wheel. A source distribution and an editable install get none."""
        for key in self.config.keys() & KEYS:
            raise SystemExit(f"pyproject.toml: {key} belongs in [tool.lanewise], not in the hook")
        if self.target_name != "wheel" or version == "editable":
            return
        self._run()
        platforms: set[str] = set()
        for package in read_project(Path(self.root)).packages:
            if (path := package.bundle).is_file():
                inside = self.build_config.get_distribution_path(os.path.relpath(path, self.root))
                build_data["force_include"][str(path)] = inside
                launchers = Bundle(str(path), path.read_bytes()).index["launchers"]
                platforms.update(key.partition(" ")[0] for key in launchers)
        if platforms:
            tag = (
                wheel_tag(platforms)
                if self.build_config.hook_config.keys() <= _PURE_HOOKS
                else None
            )
            build_data.update({"tag": tag} if tag else {"infer_tag": True}, pure_python=False)


@hookimpl
def hatch_register_build_hook() -> type[LanewiseHook]:
    return LanewiseHook
