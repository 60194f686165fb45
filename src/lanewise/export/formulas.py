"""Spells one of `ir.formulas` in C: a size of a GPU kernel's shared or scratch memory."""

from collections.abc import Sequence
from typing import Any

from lanewise.ir import types

# On exact operands, as the folds of `ir.ops` are. {bits} is the width of the result.
_UNSIGNED = "((uint64_t){0} & UINT64_MAX >> (64 - {bits}))"
OPERATIONS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "(lwi_wrapping){0} * (lwi_wrapping){1}",
    "mulhi": "(lwi_wrapping){0} * (lwi_wrapping){1} >> {bits}",
    "floordiv": "lwi_floordiv({0}, {1})",
    "mod": "{1} ? {0} - lwi_floordiv({0}, {1}) * {1} : 0",
    "neg": "-{0}",
    "abs": "{0} < 0 ? -{0} : {0}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "shl": "{1} >= 0 && {1} < {bits} ? (lwi_wrapping){0} << {1} : 0",
    "shr": "{0} >> ({1} >= 0 && {1} < {bits} ? {1} : {bits})",
    "popcount": f"__builtin_popcountll({_UNSIGNED})",
    "clz": f"{{0}} ? __builtin_clzll({_UNSIGNED}) - 64 + {{bits}} : {{bits}}",
    "ctz": "{0} ? __builtin_ctzll((uint64_t){0}) : {bits}",
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "within": "0 <= {0} && {0} < {1}",
    "select": "{0} ? {1} : {2}",
    "convert": "{bits} == 1 ? {0} != 0 : {0}",
    "bitcast": "{0}",
}


def write_formula(formula: Sequence[Sequence[Any]]) -> str:
    """Write the body of a C function of `words`."""
    lines = []
    for position, (name, type_name, *rest) in enumerate(formula):
        type_ = types.BY_NAME[type_name]
        if name == "constant":
            value = f"{rest[0] % 2**64}u"
        elif name == "word":
            value = f"words[{rest[0]}]"
        else:
            value = OPERATIONS[name].format(*(f"v{k}" for k in rest), bits=type_.bits)
        wrap = f"({'u' * (type_.kind == 'u')}int{type_.bits}_t)" if type_.is_int else "1 & "
        lines.append(f"    lwi_exact v{position} = {wrap}({value});\n")
    return f"{{\n{''.join(lines)}    return (int64_t)v{len(formula) - 1};\n}}"
