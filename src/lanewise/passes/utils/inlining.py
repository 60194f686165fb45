"""Copies a function's body to the place of a call."""

from collections.abc import Sequence

from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Function, Location, Module, Op, Value, Var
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
        if op.code.attribute == "callee" and op.code is not ops.CALL:
            self.collective(op)
            return None
        if op.code is not ops.CALL:
            return super().rewrite(op)
        results = inline(self.builder, self.module, op.attr, self.operands(op))
        if not self.builder.closed:
            self.bind(op.results, results)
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
        copier, own = Rewriter(), [Var(param.type) for param in outer]
        copier.bind(outer, own)
        copier.copy_region(alone.region)
        function = Function(op.attr.name, [*params, *own], copier.builder.region)
        types = [result.type for result in op.results]
        self.bind(
            op.results,
            self.builder.with_results(op.code, [*self.operands(op), *outer], types, function),
        )
