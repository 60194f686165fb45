"""The memory that Python, the launcher, the pool and kernels share. Offsets count 64-bit words."""

from lanewise.abi.facts import MAX_RANK
from lanewise.abi.launches import Constants, Report

MAX_THREADS = 1024


class Job(Constants):
    """One launch. A kernel is `void entry(ptr arguments, ptr job, i64 begin, i64 end)`.

    The range counts units of work in row-major order: vectors along the last axis, or groups.
    """

    STOP = 0
    POLL = 1  # i64 (job): long kernels call it now and then, and return if it gives non-zero
    FAIL = 2  # i64 (job, record)
    PRINT = 3  # i64 (job, record)
    SHAPE = 4
    ENTRY = SHAPE + MAX_RANK
    ARGUMENTS = 9
    UNITS = 10
    THREADS = 11  # how many of the pool's share the units; 0 if one call runs them all
    INTERRUPT = 12  # i64 (job): looks for a signal, on the thread below only
    LISTENER = 13
    LAST_POLL = 14
    FAILED = 15
    HANDLER = 16  # the Python function that formats records
    EXCEPTION = 17  # three words: a Python error that arose during the launch
    CLAIM = 20  # i64 (job, range): puts the next chunk in place of the last, or gives 0
    HOLD = 21  # i64 (job, whether to wait): gives 1 if this thread's updates need no lock
    RELEASE = 22  # i64 (job): gives that up
    MAY_HOLD = 23
    POOL = 24
    SHARE_SIZE = 25  # in units
    SHARE = 28  # the caller's `Share`, on a cache line of its own
    RECORD = 40
    SIZE = RECORD + Report.SIZE


class Share(Constants):
    """The units that one thread begins with. The pool fills it in."""

    NEXT = 0  # the first that is unclaimed
    END = 1


class Pool(Constants):
    THREADS = 0  # how many to use, the caller included
    STARTED = 1
    OWNED = 2
    NAP = 3  # a lock that is never released, to sleep on
    MAIN_THREAD = 4
    UPDATERS = 8  # how many launches with atomics are running
    HOLDER = 9  # the thread that updates arrays with no lock, or 0
    STATE = 16  # the job's number << 16, | OPEN, | how many workers are in it
    JOB = 17
    HELPERS = 18  # how many workers the job may use
    WORKERS = 32
    SIZE = WORKERS + 16 * MAX_THREADS


OPEN = 1 << 15


class Worker(Constants):
    LOCK = 0
    ASLEEP = 1
    NUMBER = 2
    POOL = 3
    SHARE = 8
    SIZE = 16


class Plan(Constants):
    """When a compiled variant applies, and how to pack its arguments: a header, then steps."""

    ARGUMENTS = 0
    RANK = 1
    SMALL_GRID = 2
    ENTRY = 3
    HANDLER = 4
    GROUPED = 5  # the shape must be whole tiles
    SHARED_FROM = 6  # a launch of fewer threads than this stays on the caller, with the GIL
    REGISTERS = 7
    SLOTS = 8
    STEP_COUNT = 9
    # For a GPU, how many of the last registers to call the handler with, instead of the entry. The
    # slots then begin with a `launches.Header`, which is filled from the shape and these two.
    HANDED = 10
    STATUS = 11
    TICKET = 12
    HAZARDS = 13  # the address of a `HazardTest`, or 0
    ATOMICS = 14  # one of `Atomics`
    # The address of the nanoseconds for which the plan may still be shared among cores, or 0.
    METER = 15
    # Unless this is 0, the pool must have so many threads, and the launch must be within `LIMITS`:
    # the least and the greatest extent along `AXIS`, and then the same for the number of such rows.
    CORES = 16
    AXIS = 17
    LIMITS = 18
    TILE = LIMITS + 4
    STEPS = TILE + MAX_RANK


class Atomics(Constants):
    """Whether a launch has atomics on its arrays, and whether another process may have them too."""

    NONE = 0
    IN_ANY_MEMORY = 1
    IN_OWN_MEMORY = 2


class Step(Constants):
    """A step is its code, a register, and operands a to f. The arguments are the first registers.

    A fetch fills the next register. A step that does not hold ends the plan.
    """

    ATTRIBUTE = 0  # fetch: getattr(register, a)
    ITEM = 1  # fetch: register[a]
    GLOBAL = 2  # fetch: register[a] from a dict, or else b[a]
    CALL = 3  # fetch: a(register)
    CONSTANT = 4  # fetch: a
    PACK = 5  # fetch: the first a slots, as bytes
    SAME = 6  # register is a
    ALIAS = 7  # register is the register numbered a
    TYPE = 8  # type(register) is a
    EQUAL = 9  # register == a, and has its type
    LENGTH = 10  # len(register) == a
    INTEGER = 11  # into slot a; between b and c; and not small, if d
    UNSIGNED = 12  # into slot a; not small
    FLOAT = 13  # into slot a
    TRUTH = 14  # into slot a
    ARRAY = 15  # into the slots from a; of dtype b, rank c and facts d; e is ArrayFlag; f itemsize
    SINGLE = 16  # round the double in slot a to an f32, in its lower half
    EXTENTS = (
        17  # the array in the slots from a, of rank b and itemsize c, has facts e under mask d
    )
    OWNED = 18  # whether NumPy has allocated the array's memory is b; a is `np.ndarray`


STEP_WORDS = 8


class ArrayFlag(Constants):
    WRITTEN = 1
    SAME_DTYPE = 2  # an equal dtype will not do, since equality ignores the struct class
    OFFSET = 4  # the pointer's slot gets its distance from `buffers.ORIGIN`
    ALIGNMENT = 256  # times the element's widest scalar, if the facts include the alignment


class HazardTest(Constants):
    """What a plan needs of the threads that share elements. See `abi.sharing`."""

    INSPECTOR = 0  # a Python function from the packed words to the kind of hazard, or 0 for none
    EXPECTED = 1
    SLOT = 2  # where the words would begin among the slots
    WORD_COUNT = 3
    ARRAY_COUNT = 4
    ALWAYS = 5  # whether to inspect a launch in which no arrays overlap
    ARRAYS = 6  # a `Watched` for each, then the `WordUse` of each word


class Watched(Constants):
    WORD = 0
    RANK = 1
    SIZE = 2
    WRITTEN = 3
    SPACE = 4  # the register of the allocation that holds it, or a negative number for a memory


WATCHED_WORDS = 5


class WordUse(Constants):
    PLAIN = 1  # it matters if no arrays overlap
    OVERLAPPING = 2  # it matters if some do
    POINTER = 4
