"""Cut a failing kernel down, by edits that keep every expression's type."""

import copy
import time

from tests.fuzz.scalars import NUMBERS, simplest
from tests.fuzz.tree import Expr


def shrink(program, still_fails, seconds):
    """The smallest program found, within the time, for which `still_fails` holds."""
    program, deadline = copy.deepcopy(program), time.monotonic() + seconds

    def attempt(items, at, replacement):
        """Replace `items[at]` with the items of `replacement`, and undo that unless it fails."""
        if time.monotonic() > deadline:
            return False
        saved = items[:]
        items[at : at + 1] = replacement
        if still_fails(program):
            return True
        items[:] = saved
        return False

    size = None
    while size != (size := len(program.source())):
        for block in (program.body, program.definitions):
            _shrink_block(block, attempt)
        for block in (program.body, program.definitions):
            _shrink_operands_in(block, attempt)
    return program


def _shrink_block(block, attempt):
    # Backwards, so that a statement's readers are gone before it is tried.
    for at in reversed(range(len(block))):
        statement = block[at]
        if attempt(block, at, []) or statement.body is None:
            continue
        if not any(attempt(block, at, part.body) for part in (statement, *statement.clauses)):
            _shrink_block(statement.clauses, attempt)
            _shrink_block(statement.body, attempt)


def _shrink_operands_in(block, attempt):
    for statement in block:
        _shrink_operands(statement.operands, attempt)
        _shrink_operands_in([*(statement.body or ()), *statement.clauses], attempt)


def _shrink_operands(operands, attempt):
    for at, operand in enumerate(operands):
        smaller = sorted(_parts(operand, operand.type), key=lambda part: len(str(part)))[:4]
        if operand.type in (*NUMBERS, "bool") and operand.operands:
            smaller.insert(0, Expr(operand.type, simplest(operand.type)))
        any(attempt(operands, at, [part]) for part in smaller)
        _shrink_operands(operands[at].operands, attempt)


def _parts(expression, type):
    for operand in expression.operands:
        if operand.type == type and type in (*NUMBERS, "bool"):
            yield operand
        yield from _parts(operand, type)
