"""Text: f-strings, `print`, `assert` and `raise`. It is formatted on the host, from a template."""

import ast
import json
import string
from collections.abc import Sequence

import numpy as np

from lanewise.capture import classes
from lanewise.capture.ownership import qualified_name
from lanewise.frontend import (
    attributes,
    captures,
    collectives,
    enums,
    expressions,
    kinds,
    merging,
    names,
    protocols,
)
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import objects, storage
from lanewise.frontend.values import (
    Array,
    Complex,
    Handle,
    Member,
    Number,
    Shaped,
    Static,
    Struct,
    Text,
    Time,
    Tuple,
    Val,
    is_class,
    is_string,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Message, Value
from lanewise.language.scalars import scalar_class
from lanewise.language.structs import field_names

# A failed check has room for this many values.
MAX_REPORTED = 32


def f_string(frame: Frame, node: ast.JoinedStr) -> Val:
    pieces: list[str | tuple[str, str]] = []
    parts = []
    for item in node.values:
        if isinstance(item, ast.FormattedValue):
            parts.append(objects.copied(frame, expressions.evaluate(frame, item.value)))
            given = [expressions.evaluate(frame, item.format_spec)] if item.format_spec else []
            spec = Template(frame, given)
            if spec.values:
                raise frame.error("a format must be known at compile time")
            pieces.append((chr(item.conversion) if item.conversion > 0 else "", spec.text))
        else:
            assert isinstance(item, ast.Constant)
            pieces.append(str(item.value))
    return Text(parts, tuple(pieces))


class Template:
    """The `str.format` template that shows some values as `str` does, and their run-time parts."""

    def __init__(self, frame: Frame, shown: Sequence[Val], separator: str = " ") -> None:
        self.frame, self.text = frame, ""
        self.classes: list[str] = []
        self.values: list[Value] = []
        for position, value in enumerate(shown):
            self.literal(separator if position else "")
            self.show(value, "s", "")

    def message(self, error: str = "", *, optional: bool = False) -> Message:
        if error and len(self.values) > MAX_REPORTED:
            raise self.frame.error(f"an error's message can hold {MAX_REPORTED} values at most")
        return Message(self.text, tuple(self.classes), error, optional)

    def literal(self, text: str) -> None:
        self.text += text.replace("{", "{{").replace("}", "}}")

    def formatted(self, obj: object, conversion: str, spec: str) -> str:
        try:
            return format(string.Formatter().convert_field(obj, conversion or None), spec)
        except (ValueError, TypeError) as error:
            raise self.frame.error(f"this format does not work: {error}") from None

    def field(
        self, classes: list[str], parts: Sequence[Number], conversion: str, spec: str
    ) -> None:
        self.text += f"{{{'!' if conversion else ''}{conversion}:{spec}}}"
        self.classes += classes
        self.values += [part.ir for part in parts]

    def show(self, value: Val, conversion: str, spec: str) -> None:
        if isinstance(value, Struct | Handle) and (text := self.own_text(value, conversion, spec)):
            self.show(text, "", "" if self.formats(value, conversion) else spec)
            return
        match value:
            case Number() if value.constant is not None:
                self.literal(self.formatted(value.kind.cls(value.constant), conversion, spec))
            case Number():
                self.formatted(value.kind.cls(0), conversion, spec)
                self.field([value.kind.name], [value], conversion, spec)
            case Complex():
                name = kinds.COMPLEX_NAMES[value.parts[0].kind]
                self.formatted(scalar_class(name)(0), conversion, spec)
                self.field([name, "imaginary"], value.parts, conversion, spec)
            case Time():
                self.formatted(np.zeros((), value.tag)[()], conversion, spec)
                self.field([value.tag.str], value.parts, conversion, spec)
            case Array() if value.sites and not spec:
                self.show(collectives.spread(self.frame, value), conversion, spec)
            case Member():
                self.show_member(value, conversion, spec)
            case Static() if captures.is_immutable(value):
                self.literal(self.formatted(value.obj, conversion, spec))
            case Static():
                self.literal(captures.ask(self.frame, "format", value, conversion, spec))
            case Text() if not spec:
                parts = iter(value.parts)
                for piece in value.tag:
                    if isinstance(piece, str):
                        self.literal(piece)
                    else:
                        self.show(next(parts), *piece)
            case Tuple() | Struct() if not spec:
                self.show_items(value)
            case Handle() if not spec and (items := storage.held(self.frame, value)) is not None:
                self.show_labelled("[", [("", item) for item in items], "]")
            case Handle() if not spec and self.is_dataclass(value):
                fields = captures.ask(self.frame, "shown fields", value.cls).split()
                shown = [(f"{n}=", attributes.attribute(self.frame, value, n)) for n in fields]
                self.show_labelled(f"{value.cls.obj.__qualname__}(", shown, ")")
            case Shaped():
                raise self.frame.error(
                    f"{value.describe()} cannot be shown here",
                    "Show its elements in a loop, or those of a short row as in print(*row).",
                )
            case _:
                raise self.frame.error(
                    f"{value.describe()} cannot be shown here", "Show its elements one by one."
                )

    def is_dataclass(self, value: Handle) -> bool:
        role = protocols.role(self.frame, value.cls, "__repr__")
        return role in (classes.GENERATED, classes.SUPPLIED)

    def formats(self, value: Val, conversion: str) -> bool:
        return not conversion and protocols.overrides(self.frame, value, "__format__")

    def own_text(self, value: Val, conversion: str, spec: str) -> Val | None:
        """Call the method by which a struct's class shows it, if there is one."""
        if self.formats(value, conversion):
            return protocols.call_method(self.frame, value, "__format__", Static(spec))
        plain = protocols.call_method(self.frame, value, "__str__") if conversion in "s" else None
        return plain or protocols.call_method(self.frame, value, "__repr__")

    def show_member(self, value: Member, conversion: str, spec: str) -> None:
        frame, cls = self.frame, value.tag
        members, known = [*cls.obj.__members__.values()], enums.known_member(value)
        texts = {
            enums.code_of(member): self.formatted(member, conversion, spec)
            for member in (members if known is None else [known])
        }
        if any(protocols.overrides(frame, value, f"__{n}__") for n in ("str", "repr", "format")):
            captures.ask(frame, "format members", cls, conversion, spec)
        self.field([json.dumps(texts)], value.parts, "", "")

    def show_items(self, value: Tuple | Struct) -> None:
        cls = value.tag.cls if isinstance(value, Struct) else None
        shown: list[tuple[str, Val]] = [("", part) for part in value.parts]
        title = ""
        if cls and isinstance(value, Struct) and field_names(cls.obj) is not None:
            is_tuple, fields = protocols.is_tuple(value), value.fields()
            title = cls.obj.__name__ if is_tuple else cls.obj.__qualname__
            chosen = fields if is_tuple else captures.ask(self.frame, "shown fields", cls).split()
            shown = [(f"{name}=", fields[name]) for name in chosen]
        self.show_labelled(f"{title}(", shown, ",)" if not title and len(shown) == 1 else ")")

    def show_labelled(self, opening: str, shown: list[tuple[str, Val]], closing: str) -> None:
        self.frame.spend(len(shown), 0)
        self.literal(opening)
        for position, (label, part) in enumerate(shown):
            self.literal((", " if position else "") + label)
            self.show(part, "r", "")
        self.literal(closing)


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
