"""The native part of a launch's test for hazards: which arrays overlap, and the words to inspect.

Most launches have no overlap and nothing else to ask, and end here. The others look their words up
among earlier answers, so words that cannot matter are zeroed, and addresses are made relative.
"""

from lanewise.abi.host_layout import WATCHED_WORDS, HazardTest, Watched, WordUse
from lanewise.abi.sharing.hazards import OVERLAPS, PARAMETERS, SEVERAL, SHAPE, SPACE
from lanewise.launcher.words import Program, Word

# Words of scratch memory for each array.
_LOW, _HIGH, _SPACE, _CLUSTER = range(4)
SPAN_WORDS = 4
_LOW_BITS = 15


def write_overlaps(p: Program, *, exported: bool = False) -> None:
    """Define `lw_overlaps`: whether a written array may overlap itself or another.

    Arrays that may overlap are put in one cluster.
    """
    with p.function("lw_overlaps", 5, exported=exported) as parameters:
        arrays, count, words, registers, spans = parameters
        found = p.variable()
        with p.count(0, count) as k:
            array, span = arrays.offset(k * WATCHED_WORDS), spans.offset(k * SPAN_WORDS)
            data = words.offset(array[Watched.WORD])
            rank, size = array[Watched.RANK], array[Watched.SIZE]
            span[_LOW], span[_HIGH], span[_CLUSTER] = data[0], data[0] + size, k
            span[_SPACE] = space = array[Watched.SPACE]
            with p.when(space > -1):
                span[_SPACE] = registers[space]
            with p.count(1, rank + 1) as axis:
                extent, stride = data[axis], data[axis + rank]
                with p.when(extent > 1):
                    end = span.offset((stride < 0).choose(_LOW, _HIGH))
                    end[0] = end[0] + (extent - 1) * stride
                    with p.when(array[Watched.WRITTEN]):
                        found.set(found.get() | (abs(stride) < _inner(p, data, rank, axis, size)))
            with p.count(0, k) as earlier:
                other = spans.offset(earlier * SPAN_WORDS)
                with p.when((span[_LOW] < other[_HIGH]) & (other[_LOW] < span[_HIGH])):
                    written = (
                        array[Watched.WRITTEN] | arrays[earlier * WATCHED_WORDS + Watched.WRITTEN]
                    )
                    with p.when(written & span[_SPACE].equals(other[_SPACE])):
                        found.set(1)
                        _join(p, spans, k + 1, span[_CLUSTER], other[_CLUSTER])
        p.give(found.get())


def _inner(p: Program, data: Word, rank: Word, axis: Word, size: Word) -> Word:
    """The bytes that the other axes span whose strides are no larger."""
    total = p.variable(size)
    with p.when(rank > 1), p.count(1, rank + 1) as other:
        step = abs(data[other + rank])
        with p.when(other.differs(axis) & (step < abs(data[axis + rank]) + 1)):
            total.set(total.get() + (data[other] - 1).at_least(0) * step)
    return total.get()


def _join(p: Program, spans: Word, count: Word, old: Word, new: Word) -> None:
    with p.count(0, count) as k, p.when(spans[k * SPAN_WORDS + _CLUSTER].equals(old)):
        spans[k * SPAN_WORDS + _CLUSTER] = new


def write_hazard_test(p: Program) -> None:
    """Whether a launch has the kind of hazard that a plan expects."""
    write_overlaps(p)
    with p.function("test_hazards", 5) as (test, shape, rank, slots, registers):
        words, count = slots.offset(test[HazardTest.SLOT]), test[HazardTest.ARRAY_COUNT]
        arrays, spans = test.offset(HazardTest.ARRAYS), p.words(count * SPAN_WORDS)
        overlaps = p.call("lw_overlaps", arrays, count, words, registers, spans)
        p.give_if(
            (overlaps | test[HazardTest.ALWAYS]).equals(0), test[HazardTest.EXPECTED].equals(0)
        )
        length, uses = test[HazardTest.WORD_COUNT], arrays.offset(count * WATCHED_WORDS)
        key, wanted = p.words(length), overlaps.choose(WordUse.OVERLAPPING, WordUse.PLAIN)
        with p.count(0, PARAMETERS) as k:
            key[k] = 0
        key[OVERLAPS] = overlaps
        with p.count(0, rank) as axis:
            key[SEVERAL] = key[SEVERAL] | (shape[axis] > 1)
            key[axis + SHAPE] = (uses[axis + SHAPE] & wanted).choose(shape[axis], 0)
        with p.count(PARAMETERS, length) as k:
            kept = (uses[k] & WordUse.POINTER).choose(_LOW_BITS, -1)
            key[k] = (uses[k] & wanted).choose(words[k] & kept, 0)
        with p.count(0, overlaps * count) as k:
            word = arrays[k * WATCHED_WORDS + Watched.WORD]
            cluster = spans[k * SPAN_WORDS + _CLUSTER]
            base = words[arrays[cluster * WATCHED_WORDS + Watched.WORD]] & ~_LOW_BITS
            key[word] = words[word] - base + (cluster + 1) * SPACE
        packed = p.call("PyBytes_FromStringAndSize", key, length * 8)
        p.give_if(packed.equals(0))
        answer = p.call("PyObject_CallOneArg", test[HazardTest.INSPECTOR], packed)
        p.call("Py_DecRef", packed, returns="void")
        p.give_if(answer.equals(0))
        kind = p.call("PyLong_AsLongLong", answer)
        p.call("Py_DecRef", answer, returns="void")
        p.give(kind.equals(test[HazardTest.EXPECTED]))
