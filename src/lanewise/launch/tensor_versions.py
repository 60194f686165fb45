"""Makes a plan tell PyTorch of the tensors that its kernel writes."""

from lanewise.capture import guard_sets, paths, tensors
from lanewise.compiler.artefact import Artefact
from lanewise.launch.plans import PlanWriter


def raise_versions(writer: PlanWriter, artefact: Artefact) -> None:
    """These steps follow the guards, so that a plan which does not apply raises no version."""
    for path, written in zip(guard_sets.inputs(artefact.guards), artefact.written, strict=True):
        while path[-1] in paths.UNWRAPPING:
            path = path[:-1]
        if written and tensors.is_tensor(writer.objects[path]):
            writer.call(tensors.mark_written, writer.register(path))
