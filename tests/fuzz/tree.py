"""The typed syntax tree of a random kernel, and its source text."""

from dataclasses import dataclass, field


@dataclass
class Expr:
    """`template` has one `{}` for each operand. Whatever is in the template survives shrinking."""

    type: str
    template: str
    operands: list["Expr"] = field(default_factory=list)
    # An estimate of an `int`'s magnitude, which steers rules clear of 64-bit overflow.
    bits: int = 0

    def __str__(self):
        return self.template.format(*self.operands)


@dataclass
class Stmt:
    """A line, the block under it, and the `elif`, `else` or `case` clauses that follow."""

    template: str
    operands: list[Expr] = field(default_factory=list)
    body: list["Stmt"] | None = None
    clauses: list["Stmt"] = field(default_factory=list)


def render(block, indent=""):
    lines = []
    for statement in block:
        lines.append(indent + statement.template.format(*statement.operands) + "\n")
        if statement.body is not None:
            lines.append(render(statement.body or [Stmt("pass")], indent + "    "))
        lines.append(render(statement.clauses, indent))
    return "".join(lines)
