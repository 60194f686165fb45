"""Makes a plan tell PyTorch of the tensors that its kernel writes."""

from lanewise.capture import manifest, paths, tensors
from lanewise.compiler.artefact import Artefact
from lanewise.launch.plans import PlanWriter


def raise_versions(writer: PlanWriter, artefact: Artefact) -> None:
    """These steps follow the guards, so that a plan which does not apply raises no version."""
    for item, written in zip(manifest.inputs(artefact.observations), artefact.written, strict=True):
        path = item.path
        while path[-1] in paths.UNWRAPPING.values():
            path = path[:-1]
        if written and tensors.is_tensor(writer.objects[path]):
            writer.call(tensors.mark_written, writer.register(path))
