"""`print`, `assert` and `raise`. Their text is formatted on the host, from a template."""

import ast
from collections.abc import Sequence

from lanewise.capture.ownership import qualified_name
from lanewise.frontend import expressions, merging, names, texts
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Complex, Number, Static, Val, is_class, is_string
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Message, Value

# A failed check has room for this many values.
MAX_REPORTED = 32


class Template:
    """The `str.format` template that shows some values as `str` does, and their run-time parts."""

    def __init__(self, frame: Frame, shown: Sequence[Val], separator: str = " ") -> None:
        self.frame, self.text = frame, ""
        self.classes: list[str] = []
        self.values: list[Value] = []
        for position, value in enumerate(shown):
            self.literal(separator if position else "")
            for piece in texts.show(frame, value):
                if isinstance(piece, str):
                    self.literal(piece)
                elif isinstance(piece, texts.Field):
                    self.field(piece)
                else:
                    raise frame.error(*piece)

    def message(self, error: str = "", *, optional: bool = False) -> Message:
        if error and len(self.values) > MAX_REPORTED:
            raise self.frame.error(f"an error's message can hold {MAX_REPORTED} values at most")
        return Message(self.text, tuple(self.classes), error, optional)

    def literal(self, text: str) -> None:
        self.text += text.replace("{", "{{").replace("}", "}}")

    def field(self, field: "texts.Field") -> None:
        (first, *_), (classes, conversion, spec) = field
        if first.constant is not None and classes == (first.kind.name,):
            obj = first.kind.cls(first.constant)
            self.literal(texts.formatted(self.frame, obj, conversion, spec))
            return
        if "{" in spec or "}" in spec:
            raise self.frame.error("a format cannot fill with braces")
        self.text += f"{{{'!' if conversion else ''}{conversion}:{spec}}}"
        self.classes += classes
        self.values += [number.ir for number in field.numbers]


def assert_statement(frame: Frame, node: ast.Assert) -> None:
    if not __debug__ and not frame.definition.semantics.library:  # as under `python -O`
        names.read(frame, "__debug__")  # so that the code is not taken for one that has asserts
        return
    holds = expressions.condition(frame, node.test)

    def check(condition: Value, shown: Sequence[Val]) -> None:
        template = Template(frame, shown, "")
        message = template.message("AssertionError", optional=True)
        frame.builder.check(condition, message, *template.values)

    if node.msg is None:
        check(holds, [Static(f"assert {ast.unparse(node.test)}"), *_variables(frame, node.test)])
    elif isinstance(node.msg, ast.Constant):
        check(holds, [Static(node.msg.value)])
    else:  # the message is computed only on failure
        text = node.msg
        merging.branch(
            frame, holds, lambda: None, lambda: check(FALSE, [expressions.evaluate(frame, text)])
        )


def _variables(frame: Frame, test: ast.expr) -> list[Val]:
    """Show the values of the number variables in a condition, as a clause."""
    mentioned = dict.fromkeys(node.id for node in ast.walk(test) if isinstance(node, ast.Name))
    shown: list[Val] = []
    for name in [*mentioned][: MAX_REPORTED // 2]:
        if isinstance(value := frame.variables.get(name), Number | Complex):
            shown += [Static(f"{', ' if shown else ' failed, with '}{name} = "), value]
    return shown or [Static(" failed")]


def raise_statement(frame: Frame, node: ast.Raise) -> None:
    call = node.exc if isinstance(node.exc, ast.Call) else None
    cls = expressions.optional(frame, call.func if call else node.exc)
    if not (is_class(cls) and issubclass(cls.obj, BaseException)) or (call and call.keywords):
        raise frame.error("`raise` needs an exception class", 'Write raise ValueError("text").')
    shown = [expressions.evaluate(frame, item) for item in call.args] if call else []
    template = Template(frame, shown, ", ")
    if frame.definition.semantics.library and cls.obj is TypeError and not template.values:
        raise frame.error(template.text.format())  # how the library refuses a misuse
    message = template.message(qualified_name(cls.obj).removeprefix("builtins."))
    frame.builder.check(FALSE, message, *template.values)
    frame.stop()


def print_call(
    frame: Frame,
    *shown: Val,
    sep: Val = Static(" "),
    end: Val = Static("\n"),
    flush: Val | None = None,
) -> Val:
    if not (is_string(sep) and is_string(end)):
        raise frame.error("print's sep and end must be plain strings")
    template = Template(frame, shown, sep.obj)
    template.literal(end.obj)
    frame.builder.append(ops.PRINT, template.values, attr=template.message())
    return Static(None)
