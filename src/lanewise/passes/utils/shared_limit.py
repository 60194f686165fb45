"""The complaint of a kernel that needs more shared memory than its device has."""

from lanewise.ir.nodes import Message, Module
from lanewise.passes.context import Context


def too_much(module: Module, context: Context) -> Message:
    name = module.kernel.name.replace("{", "{{").replace("}", "}}")
    template = f"{name} needs {{}} bytes of shared memory"
    return Message(f"{template}, but the device has {context.max_shared}", ("int",), "ValueError")
