"""Calls of `@lw.native` functions: a branch on the target, which a pass settles."""

from lanewise.frontend import calls, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import Number, Static, Val
from lanewise.ir import ops
from lanewise.language import native


@intrinsic(native.call)
def _call(frame: Frame, declaration: Static, function: Static, /, *args: Val, **kwargs: Val) -> Val:
    parameters, result, snippets = native.NativeSpec.read(declaration.obj)
    builder = frame.builder
    builder.location = None  # so that the user's call stands for it

    def converted(value: Val, name: str) -> Number:
        return conv.as_number(frame, casts.construct(frame, name, value))

    given = calls.bind_static(frame, function, args, kwargs)
    values = {name: converted(given[name], type_) for name, type_ in parameters.items()}
    kind = kinds.BY_NAME[result]
    choice = builder.construct(ops.BLOCK, results=[kind.type])

    def use(snippet: str) -> None:
        operands = [value.ir for value in values.values()]
        builder.jump(ops.EXIT, choice, builder.append(ops.NATIVE, operands, kind.type, snippet))

    with frame.arm(choice.regions[0]):
        for target, snippet in snippets.items():
            builder.branch(frame.emit(ops.ON_TARGET, attr=target), lambda s=snippet: use(s))  # type: ignore[misc]
        leading = function.obj.__code__.co_posonlyargcount
        named = dict([*values.items()][leading:])
        own = calls.call(frame, function, [*values.values()][:leading], named)
        builder.jump(ops.EXIT, choice, converted(own, result).ir)
    if choice not in builder.exited:
        frame.stop()
    return Number(choice.results[0], kind)
