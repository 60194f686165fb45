"""Copies a function's body to the place of a call."""

from collections.abc import Sequence

from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Function, Location, Module, Op, Value, Var, types_of
from lanewise.ir.rewriter import Rewriter


def inline(
    builder: Builder, module: Module, callee: Function, arguments: Sequence[Value]
) -> list[Value]:
    """Copy a function to the builder's position, and give its results."""
    site = builder.location
    inliner = Inliner(builder, module, site)
    inliner.bind(callee.params, arguments)
    returns = callee.body[-1].code is ops.RETURN
    inliner.copy_region(callee.body[:-1] if returns else callee.body)
    builder.location = site
    return inliner.operands(callee.body[-1])


class Inliner(Rewriter):
    def __init__(self, builder: Builder, module: Module, site: Location | None) -> None:
        super().__init__(builder)
        self.module, self.site = module, site

    def locate(self, op: Op) -> Location | None:
        if op.location is None:
            return self.site
        # Only what can fail or call on needs the whole chain.
        return op.location.called_from(self.site) if self.site and not op.code.pure else op.location

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.ARGUMENT:
            return self.module.kernel.params[op.attr]  # type: ignore[no-any-return]
        if op.code is ops.CALL:
            results = inline(self.builder, self.module, op.attr, self.operands(op))
            if not self.builder.closed:
                self.bind(op.results, results)
        elif op.code.attribute == "callee":
            self.collective(op)
        else:
            return super().rewrite(op)
        return None

    def collective(self, op: Op) -> None:
        """Copy a collective. Its operator stays a function, and takes what it reads as operands."""
        alone, kernel = Builder(), self.module.kernel
        alone.location = self.builder.location
        params = [Var(param.type) for param in op.attr.params]
        inlined = inline(alone, self.module, op.attr, params)
        if not alone.closed:
            alone.jump(ops.RETURN, None, *inlined)
        used = Uses(alone.region)
        outer = [param for param in kernel.params if param in used]
        reading = Function(op.attr.name, [*params, *outer], alone.region)
        function = Rewriter().copy_function(reading, [*params, *(Var(v.type) for v in outer)])
        operands, types = [*self.operands(op), *outer], types_of(op.results)
        self.bind(op.results, self.builder.with_results(op.code, operands, types, function))
