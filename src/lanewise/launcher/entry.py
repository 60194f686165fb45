"""The Python-facing launcher: a METH_FASTCALL function that finds a plan and runs its kernel.

Its `self` is a list: the pool's address, a Python function to fall back on, then the plans. A plan
is a tuple whose first item is its words, as bytes.
"""

import re
import sys
from contextlib import AbstractContextManager

from lanewise.abi.buffers import ORIGIN
from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import EXTENT_LIMIT, MAX_RANK, SMALL_LIMIT
from lanewise.abi.host_layout import STEP_WORDS, ArrayFlag, Atomics, Job, Plan, Pool, Step
from lanewise.abi.launches import Header
from lanewise.backends.cpu import llvm
from lanewise.launcher.exclusion import without_hold, write_exclusion
from lanewise.launcher.facts import array_facts, extent_facts
from lanewise.launcher.float_mode import give_in_default_mode
from lanewise.launcher.overlaps import write_hazard_test
from lanewise.launcher.pool import now, write_pool
from lanewise.launcher.words import Operand, Program, Variable, Word

# Words from the start of an object. NumPy's fields are fixed by its version 2 ABI.
_HEAD = object.__basicsize__ // 8
_TYPE = _HEAD - 1
# Without a GIL another thread may drop what a list or a dict lent, so the launcher never borrows.
_FREE_THREADED = "free-threading" in sys.version
_DATA, _RANK, _EXTENTS, _STRIDES, _BASE, _DTYPE, _FLAGS = range(_HEAD, _HEAD + 7)
_OWNS_DATA, _WRITEABLE = 0x4, 0x400
_EQUALS = 2  # Py_EQ

# What `attempt` gives.
_MISS, _RAN, _RAISED = 0, 1, 2
# Optimising the launcher would add more to a cold start than a million launches win back.
_EFFORT = llvm.Effort(level=0)


def compile_launcher(machine: Target) -> tuple[bytes, list[str]]:
    """The object code of the launcher and the pool, and the symbols that it needs from CPython."""
    text = launcher_source(machine.triple)
    names = sorted({*re.findall(r"@(_?Py\w+)", text)})
    return llvm.compile_object(text, machine, _EFFORT), names


def launcher_source(triple: str) -> str:
    program = Program(triple)
    write_pool(program)
    write_exclusion(program)
    for part in (
        _keep_error,
        _interrupt,
        _print,
        _read_array,
        _is_owned,
        _step,
        write_hazard_test,
        _execute,
        _attempt,
        _read_shape,
        _launch,
    ):
        part(program)
    return program.writer.text()


def _object(p: Program, name: str) -> Word:
    p.writer.data(f"@{name}", "external global i64")
    return p.address_of(name)


def _owned(p: Program, borrowed: Word) -> Word:
    p.call("Py_IncRef", borrowed, returns="void")
    return borrowed


def _look_up(p: Program, names: Word, key: Word) -> Word:
    """A new reference to a dict's value, or 0."""
    if not _FREE_THREADED:
        return _owned(p, p.call("PyDict_GetItemWithError", names, key))
    found = p.words(1)
    p.call("PyDict_GetItemRef", names, key, found, returns="i32")
    return found[0]


def _held_plan(p: Program, state: Word, position: Word) -> Word:
    """A new reference to an item of the state, or 0 if the list has just become shorter."""
    if not _FREE_THREADED:
        return _owned(p, p.call("PyList_GetItem", state, position))
    holder = p.call("PyList_GetItemRef", state, position)
    with p.when(holder.equals(0)):
        p.call("PyErr_Clear", returns="void")
    return holder


def _lasting_item(p: Program, state: Word, position: int) -> Word:
    """One of the state's first two items, which outlive any call."""
    if not _FREE_THREADED:
        return p.call("PyList_GetItem", state, position)
    item = p.call("PyList_GetItemRef", state, position)
    p.call("Py_DecRef", item, returns="void")
    return item


def _keep_error(p: Program) -> None:
    """Stop the job, and move the pending Python error into it, unless it has one."""
    with p.function("keep_error", 1) as (job,):
        job.update(Job.STOP, "xchg", 1)
        with p.when(job.replace(Job.EXCEPTION, 0, 1)):
            p.call(
                "PyErr_Fetch", *(job.offset(Job.EXCEPTION + k) for k in range(3)), returns="void"
            )
        p.call("PyErr_Clear", returns="void")


def _interrupt(p: Program) -> None:
    with p.function("interrupt", 1) as (job,), without_hold(p, job):
        state = p.call("PyGILState_Ensure", returns="i32")
        with p.when(p.call("PyErr_CheckSignals", returns="i32")):
            p.call("keep_error", job)
        p.call("PyGILState_Release", state, returns="void")


def _call_handler(p: Program, handler: Word, record: Word) -> Word:
    """Call the Python handler with a record's address."""
    address = p.call("PyLong_FromVoidPtr", record)
    result = p.call("PyObject_CallOneArg", handler, address)
    p.call("Py_DecRef", address, returns="void")
    p.call("Py_DecRef", result, returns="void")
    return result


def _print(p: Program) -> None:
    with p.function("print", 2) as (job, record):
        p.give_if(job.load_shared(Job.STOP), 1)
        with without_hold(p, job):
            state = p.call("PyGILState_Ensure", returns="i32")
            with p.when(_call_handler(p, job[Job.HANDLER], record).equals(0)):
                p.call("keep_error", job)
            p.call("PyGILState_Release", state, returns="void")


def _read_array(p: Program) -> None:
    """Pack an array, whose facts must be exactly the plan's."""
    with p.function("read_array", 3) as (array, step, slots):
        first, dtype, rank, facts, flags, size = (step[k] for k in range(2, 8))
        p.give_if(array.load_int(_RANK).differs(rank))
        p.give_if((flags & ArrayFlag.WRITTEN) & (array.load_int(_FLAGS) & _WRITEABLE).equals(0))
        with p.when(array[_DTYPE].differs(dtype)):
            p.give_if(flags & ArrayFlag.SAME_DTYPE)
            p.give_if(
                p.call("PyObject_RichCompareBool", array[_DTYPE], dtype, _EQUALS, returns="i32") < 1
            )
        out, extents, strides = slots.offset(first), array[_EXTENTS], array[_STRIDES]
        out[0] = array[_DATA] - (flags & ArrayFlag.OFFSET).choose(ORIGIN, 0)
        with p.count(0, rank) as axis:
            out[axis + 1], out[axis + rank + 1] = extents[axis], strides[axis]
        widest = flags // ArrayFlag.ALIGNMENT
        found, longest = array_facts(p, array[_DATA], extents, strides, rank, size, widest)
        p.give(found.equals(facts) & (longest < EXTENT_LIMIT))


def _is_owned(p: Program) -> None:
    """Whether an array, or one that it is a view of, has allocated its memory."""
    with p.function("is_owned", 2) as (given, ndarray):
        array = p.variable(given)
        with p.loop():
            p.give_if(array.get().load_int(_FLAGS) & _OWNS_DATA, 1)
            array.set(base := array.get()[_BASE])
            p.give_if(base.equals(0))
            p.give_if(p.call("PyType_IsSubtype", base[_TYPE], ndarray, returns="i32").equals(0))


def _step(p: Program) -> None:
    """Gives what a fetch found, as a new reference, or whether a guard holds."""
    with p.function("step", 3) as (step, registers, slots):
        code, value = step[0], registers[step[1]]
        with p.when(code.equals(Step.TYPE)):  # the two commonest come first
            p.give(value[_TYPE].equals(step[2]))
        with p.when(code.equals(Step.ARRAY)):
            p.give(p.call("read_array", value, step, slots))
        a, b, c, d = (step[k] for k in range(2, 6))

        def case(kind: int) -> AbstractContextManager[None]:
            return p.when(code.equals(kind))

        def keep(number: Word, failure: Operand) -> None:
            slots[a] = number
            with p.when(number.equals(failure)):
                p.give_if(p.call("PyErr_Occurred"))

        for kind, name in ((Step.ATTRIBUTE, "PyObject_GetAttr"), (Step.ITEM, "PyObject_GetItem")):
            with case(kind):
                p.give(p.call(name, value, a))
        with case(Step.GLOBAL):
            found = _look_up(p, value, a)
            p.give_if(found, found)
            p.give(_look_up(p, b, a))
        with case(Step.CALL):
            p.give(p.call("PyObject_CallOneArg", a, value))
        with case(Step.CONSTANT):
            p.give(_owned(p, a))
        with case(Step.PACK):
            p.give(p.call("PyBytes_FromStringAndSize", slots, a * 8))
        with case(Step.SAME):
            p.give(value.equals(a))
        with case(Step.ALIAS):
            p.give(value.equals(registers[a]))
        with case(Step.EQUAL):
            p.give_if(value[_TYPE].differs(a[_TYPE]))
            p.give(p.call("PyObject_RichCompareBool", value, a, _EQUALS, returns="i32") > 0)
        with case(Step.LENGTH):
            p.give(p.call("PyObject_Size", value).equals(a))
        with case(Step.INTEGER):
            number = p.call("PyLong_AsLongLong", value)
            keep(number, -1)
            small = (number > -SMALL_LIMIT) & (number < SMALL_LIMIT)
            p.give(((number < b) | (number > c) | (d & small)).equals(0))
        with case(Step.UNSIGNED):
            whole = p.call("PyNumber_Index", value)
            p.give_if(whole.equals(0))
            number = p.call("PyLong_AsUnsignedLongLong", whole)
            p.call("Py_DecRef", whole, returns="void")
            keep(number, -1)
            p.give(number.compare("uge", SMALL_LIMIT))
        with case(Step.FLOAT):
            keep(p.call("PyFloat_AsDouble", value, returns="double"), -0x4010000000000000)  # -1.0
            p.give(1)
        with case(Step.TRUTH):
            keep(p.call("PyObject_IsTrue", value, returns="i32"), -1)
            p.give(1)
        with case(Step.SINGLE):
            slots[a] = slots[a].as_single()
            p.give(1)
        with case(Step.EXTENTS):
            p.give((extent_facts(p, slots.offset(a + 1), b, c) & d).equals(step[6]))
        with case(Step.OWNED):
            p.give(p.call("is_owned", value, a).equals(b))


def _execute(p: Program) -> None:
    with p.function("execute", 5) as (pool, plan, shape, slots, registers_end):
        job, units, threads = p.words(Job.SIZE), p.variable(1), p.variable(1)
        with p.count(0, plan[Plan.RANK]) as axis:
            extent, tile = shape[axis], plan.offset(Plan.TILE)[axis]
            tiles = (extent + tile - 1) // tile
            p.give_if(plan[Plan.GROUPED] & (tiles * tile).differs(extent), _MISS)
            job.offset(Job.SHAPE)[axis] = extent
            units.set(units.get() * tiles)
            threads.set(threads.get() * extent)
        p.give_if(units.get().equals(0), _RAN)
        with p.when(cores := plan[Plan.CORES]):
            width, limits = shape[plan[Plan.AXIS]], plan.offset(Plan.LIMITS)
            p.give_if(cores.differs(pool[Pool.THREADS]), _MISS)
            for k, size in enumerate((width, (threads.get() // width).at_most(EXTENT_LIMIT))):
                p.give_if((size < limits[2 * k]) | (size > limits[2 * k + 1]), _MISS)
        meter, handed = plan[Plan.METER], plan[Plan.HANDED]
        with p.when(meter):
            p.give_if(meter[0] < 1, _MISS)
        with p.when(handed):
            first = registers_end - handed * 8
            result = p.call("PyObject_Vectorcall", plan[Plan.HANDLER], first, handed, 0)
            p.call("Py_DecRef", result, returns="void")
            p.give(result.choose(_RAN, _RAISED))
        for field in (Job.STOP, Job.FAILED, Job.EXCEPTION, Job.LAST_POLL, Job.THREADS):
            job[field] = 0
        for name in ("poll", "fail", "print", "interrupt"):
            job[getattr(Job, name.upper())] = p.address_of(name)
        job[Job.ENTRY], job[Job.HANDLER] = plan[Plan.ENTRY], plan[Plan.HANDLER]
        job[Job.ARGUMENTS], job[Job.UNITS], job[Job.LISTENER] = (
            slots,
            units.get(),
            pool[Pool.MAIN_THREAD],
        )
        job[Job.POOL], atomics = pool, plan[Plan.ATOMICS]
        brief = p.variable(threads.get() < plan[Plan.SHARED_FROM])
        with p.when(atomics):
            for name in ("claim", "hold", "release"):
                job[getattr(Job, name.upper())] = p.address_of(name)
            is_first = pool.update(Pool.UPDATERS, "add", 1).equals(0)
            job[Job.MAY_HOLD] = is_first & atomics.equals(Atomics.IN_OWN_MEMORY)
            with p.when(pool.load_shared(Pool.HOLDER)):
                brief.set(0)  # so as not to wait with the GIL
        with p.when(brief.get()):
            p.call(plan[Plan.ENTRY], slots, job, 0, units.get(), returns="void")
        with p.when(brief.get().equals(0)):
            state = p.call("PyEval_SaveThread")
            with p.when(atomics):
                p.call("await_release", job)
            start = now(p)
            p.call("run", pool, job)
            with p.when(meter):
                meter.update(0, "add", start - now(p))
            p.call("PyEval_RestoreThread", state, returns="void")
        with p.when(atomics):
            pool.update(Pool.UPDATERS, "add", -1)
        with p.when(job[Job.EXCEPTION]):
            p.call("PyErr_Restore", *(job[Job.EXCEPTION + k] for k in range(3)), returns="void")
            p.give(_RAISED)
        with p.when(job[Job.FAILED]):
            _call_handler(p, plan[Plan.HANDLER], job.offset(Job.RECORD))
            p.give(_RAISED)
        p.give(_RAN)


def _attempt(p: Program) -> None:
    """Run a plan's steps, and its kernel if they all hold.

    What they fetch stays referenced until the kernel ends, whatever other threads rebind.
    """
    with p.function("attempt", 4) as (pool, plan, shape, arguments):
        registers, slots, given = (
            p.words(plan[Plan.REGISTERS]),
            p.words(plan[Plan.SLOTS]),
            plan[Plan.ARGUMENTS],
        )
        with p.count(0, given) as k:
            registers[k] = arguments[k]
        with p.when(plan[Plan.HANDED]):
            with p.count(0, Header.INPUTS) as k:
                slots[k] = k > Header.SHAPE - 1
            slots[Header.STATUS], slots[Header.TICKET] = plan[Plan.STATUS], plan[Plan.TICKET]
            with p.count(0, plan[Plan.RANK]) as axis:
                slots[axis + Header.SHAPE] = shape[axis]
        filled, outcome = p.variable(given), p.variable(_MISS)
        with p.loop() as done:
            with p.count(0, plan[Plan.STEP_COUNT]) as k:
                step = plan.offset(k * STEP_WORDS + Plan.STEPS)
                result = p.call("step", step, registers, slots)
                _require(p, result, outcome, done)
                with p.when(step[0] < Step.SAME):
                    registers[filled.get()] = result
                    filled.set(filled.get() + 1)
            with p.when(test := plan[Plan.HAZARDS]):
                suits = p.call("test_hazards", test, shape, plan[Plan.RANK], slots, registers)
                _require(p, suits, outcome, done)
            end = registers.offset(filled.get())
            outcome.set(p.call("execute", pool, plan, shape, slots, end))
            p.writer.goto(done)
        with p.count(given, filled.get()) as k:
            p.call("Py_DecRef", registers[k], returns="void")
        p.give(outcome.get())


def _require(p: Program, result: Word, outcome: Variable, done: str) -> None:
    """Leave if a step gave 0. An error only means that the plan does not apply, unless Ctrl-C."""
    with p.when(result.equals(0)):
        with p.when(p.call("PyErr_Occurred")):
            base = _object(p, "PyExc_Exception")[0]
            ordinary = p.call("PyErr_ExceptionMatches", base, returns="i32")
            outcome.set(ordinary.choose(_MISS, _RAISED))
            with p.when(ordinary):
                p.call("PyErr_Clear", returns="void")
        p.writer.goto(done)


def _read_shape(p: Program) -> None:
    """Gives twice the rank, plus 1 if every extent is small; or 0 for Python to deal with."""
    with p.function("read_shape", 2) as (given, shape):
        is_tuple, rank = given[_TYPE].equals(_object(p, "PyTuple_Type")), p.variable(1)
        with p.when(is_tuple):
            rank.set(p.call("PyTuple_Size", given))
        p.give_if(rank.get() > MAX_RANK)
        small, room = p.variable(1), p.variable(2**62)
        with p.count(0, rank.get()) as axis:
            item = p.variable(given)
            with p.when(is_tuple):
                item.set(p.call("PyTuple_GetItem", given, axis))
            shape[axis] = extent = p.call("PyLong_AsLongLong", item.get())
            with p.when(extent.compare("uge", EXTENT_LIMIT) | (extent > room.get())):
                p.call("PyErr_Clear", returns="void")
                p.give()
            small.set(small.get() & (extent < SMALL_LIMIT))
            with p.when(is_tuple):
                room.set(room.get() // extent.at_least(1))
        p.give(rank.get() * 2 + small.get())


def _launch(p: Program) -> None:
    with p.function("launch", 4) as (state, arguments, count, keywords):
        shape, position = p.words(MAX_RANK), p.variable(2)
        with p.when(keywords.equals(0) & (count > 0)):
            form = p.call("read_shape", arguments[0], shape)
            with p.loop() as done:
                p.leave_if(position.get() > p.call("PyList_Size", state) - 1, done)
                holder, outcome = _held_plan(p, state, position.get()), p.variable(_MISS)
                p.leave_if(holder.equals(0), done)
                position.set(position.get() + 1)
                plan = p.call("PyBytes_AsString", p.call("PyTuple_GetItem", holder, 0))
                fits = (plan[Plan.RANK] * 2 + plan[Plan.SMALL_GRID]).equals(form)
                with p.when(fits & plan[Plan.ARGUMENTS].equals(count - 1)):
                    pool = p.call("PyLong_AsVoidPtr", _lasting_item(p, state, 0))
                    outcome.set(p.call("attempt", pool, plan, shape, arguments.offset(1)))
                p.call("Py_DecRef", holder, returns="void")
                p.give_if(outcome.get().equals(_RAISED))
                with p.when(outcome.get().equals(_RAN)):
                    p.give(_owned(p, _object(p, "_Py_NoneStruct")))
        fallback = _lasting_item(p, state, 1)
        p.give(p.call("PyObject_Vectorcall", fallback, arguments, count, keywords))
    with p.function("lanewise_launch", 4, exported=True) as given:
        give_in_default_mode(p, "launch", *given)
