"""Exports a file: finds its functions, compiles them, writes the C around them, and links."""

import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from lanewise.export.constants import write_constants
from lanewise.export.declarations import Declarations
from lanewise.export.definitions import Definitions
from lanewise.export.functions import functions_of
from lanewise.export.header import write_header
from lanewise.export.levels import levels_of, read_targets
from lanewise.export.names import Namespace, library_names
from lanewise.export.parameters import Interface
from lanewise.export.toolchain import SYSTEM_LIBRARIES, Toolchain
from lanewise.export.variants import host_object, inspector_object, variants_of
from lanewise.support.atomic_files import replace_files
from lanewise.support.forks import LOCK
from lanewise.support.scripts import imported

RUNTIME = Path(__file__).with_name("c")


class Exported(NamedTuple):
    functions: list[str]
    levels: list[str]
    files: list[str]


def export(path: Path, folder: Path, targets: Sequence[str], name: str | None = None) -> Exported:
    """Write a file's kernels to `folder` as a library. Nothing there changes if a step fails."""
    choice, (stem, prefix) = read_targets(targets), library_names(path, name)
    header, static, shared = f"{stem}.h", f"lib{stem}.a", f"lib{stem}.so"
    package, for_gpu = f"{stem}Config.cmake", choice.kind == "cuda"
    files, folder = [header, static, shared, package], folder.absolute()
    _check_destination(folder, files)
    toolchain = Toolchain(choice.architecture)
    levels = levels_of(choice, toolchain.architecture)
    scope = Namespace([f"{prefix}_last_error", f"{prefix}_set_threads"])
    types = Declarations(prefix, scope)

    with tempfile.TemporaryDirectory(prefix="lanewise-export-") as scratch:
        work = Path(scratch)
        for source in RUNTIME.iterdir():
            shutil.copyfile(source, work / source.name)
        _write(work / "constants.h", write_constants(prefix, for_gpu=for_gpu))
        with imported(path) as module, LOCK:
            functions = functions_of(module, path, prefix, scope, for_gpu=for_gpu)
        interfaces = [Interface(function, types) for function in functions]
        definitions = Definitions(interfaces, levels)
        with LOCK, ThreadPoolExecutor(1) as beside:
            runtime = beside.submit(toolchain.compile, work, "runtime.c")
            objects = {"host.o": host_object(toolchain.architecture, prefix, for_gpu=for_gpu)}
            objects["inspector.o"] = inspector_object(toolchain.architecture, prefix)
            for interface in interfaces:
                variants = [*variants_of(interface.function, levels, prefix)]
                definitions.add(interface, variants)
                for variant in () if for_gpu else variants:
                    objects[f"kernel{len(objects)}.o"] = variant.artefact.binary
        for file, binary in objects.items():
            (work / file).write_bytes(binary)

        status = (RUNTIME / "status.h").read_text(encoding="utf-8")
        text = write_header(path.name, interfaces, types, status, for_gpu=for_gpu)
        _write(work / "interface.h", text)
        _write(work / "functions.c", definitions.text("interface.h", types))
        own = [toolchain.compile(work, "functions.c"), runtime.result()]
        toolchain.link(work, [*own, *objects], static, shared)
        _write(work / header, text)
        _write(work / package, _package(stem))
        folder.mkdir(parents=True, exist_ok=True)
        modes = {folder / shared: (work / shared).stat().st_mode}
        replace_files({folder / file: (work / file).read_bytes() for file in files}, modes)
    return Exported([f.name for f in functions], [level.name for level in levels], files)


def _check_destination(folder: Path, names: Sequence[str]) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is not a folder")
    for name in names:
        if (folder / name).is_dir():
            raise ValueError(f"{folder / name} is a folder, where the export would put a file")


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def _package(stem: str) -> str:
    template = (RUNTIME / "package.cmake").read_text(encoding="utf-8")
    return template.replace("@NAME@", stem).replace("@LIBRARIES@", ";".join(SYSTEM_LIBRARIES))
