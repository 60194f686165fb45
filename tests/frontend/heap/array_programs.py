"""Seeded programs in which arrays, and views of them, have names and are items of lists.

No list and no array is ever empty, and the row `a` is used only if it has items.
"""

import random
import re

_HEADER = """
import numpy as np
import lanewise as lw

def keep(items, row):
    items.append(row)
    row[-1] += 1
    return row[::-1]

def main(a, log):
    n = len(a)
    if not n:
        return
    u, v = np.arange(n), np.ones(3, np.int64)
    xs, ys = [u], [np.full(k + 1, k) for k in range(n % 4 + 1)]
"""
_FOOTER = """
    log(a.sum(), u.sum(), v[0], v[-1])
    for row in xs + ys:
        log(len(row), row[0], row.sum())
"""
# Each field is filled in with one of its choices, and `same` with the last list.
_CHOICES = {
    "name": ("u", "v"),
    "list": ("xs", "ys"),
    "int": ("n", "1", "2", "len({name})", "len({list})", "int({name}[0])"),
    "test": ("{int} % 2", "{int} % 3 == 0"),
    "item": ("{list}[{int} % len({same})]", "{list}[-1]"),
    "array": (
        *("{name}", "{name}", "{item}", "{item}", "a", "{array}[::-1]", "{array}[:{int} % 5 + 1]"),
        *("{array}[::2]", "({array} % 7)", "np.full({int} % 50 + 1, 3)", "lw.local(4, lw.i64)"),
        *("({array} if {test} else {array})", "keep({list}, {array})"),
    ),
    "statement": (
        *("{name} = {array}", "{list}.append({array})", "{item} = {array}", "u, v = v, u"),
        *("{array}[0] += {int} % 9", "{array}[-1] = {int} % 9", "{name} += 1", "{item} %= 5"),
        *("{list} = [{array} for _ in range({int} % 3 + 1)]", "{list}.reverse()"),
        *("if len({list}) > 1: {name} = {same}.pop()", "{list} = {list}[::2]", "log({item}[0])"),
        *("for row in {list}: row[0] += 1", "{name}[:] = {array}.sum() % 11"),
    ),
}


def text_of(seed):
    draws, lists = random.Random(seed), []

    def fill(template):
        def field(match):
            if match[1] == "same":
                return lists[-1]
            text = fill(draws.choice(_CHOICES[match[1]]))
            lists.extend([text] * (match[1] == "list" and "{same}" in template))
            return text

        return re.sub(r"\{(\w+)\}", field, template)

    def block(count, depth, endings):
        return ["    " + line for _ in range(count) for line in statement(depth, endings)]

    def statement(depth, endings):
        draw, count = draws.random(), draws.randint(1, 3)
        if depth and draw < 0.15:
            arms = [block(count, depth - 1, endings) for _ in range(2)]
            return [fill("if {test}:"), *arms[0], "else:", *arms[1]]
        if depth and draw < 0.4:
            body = block(count, depth - 1, ("break", "continue"))
            return [fill("for _ in range({int} % 5):"), *body]
        if endings and draw < 0.5:
            return [fill(f"if {{test}}: {draws.choice(endings)}")]
        return [fill("{statement}")]

    return _HEADER + "\n".join(block(draws.randint(3, 5), 2, ())) + _FOOTER
