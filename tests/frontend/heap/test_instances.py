"""Objects that a kernel makes and changes, against plain Python."""

import dataclasses
import functools

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.heap.support import agree, cases, in_kernel, translate
from tests.frontend.objects.support import Expressions


class Mean:
    count = 0

    def __init__(self, start=0.0):
        self.__total = start

    def add(self, x):
        self.count += 1
        self.__total += x
        return self

    @property
    def value(self):
        return self.__total / max(self.count, 1)

    @value.setter
    def value(self, new):
        self.__total = new * self.count


class Spread(Mean):
    def __init__(self):
        super().__init__(1.0)
        self.__total = 0

    def add(self, x):
        self.__total += abs(x)
        return super().add(x)

    def __iadd__(self, x):
        return self.add(x)

    def __call__(self):
        return self.__total


class Random:
    __slots__ = ("spare", "state")

    def __init__(self, seed):
        self.state = seed

    def draw(self):
        self.state = (self.state * 6364136223846793005 + 1) & (2**64 - 1)
        return self.state >> 60


class Stack:
    def __init__(self):
        self.items, self.size = np.zeros(2, np.int64), 0

    def push(self, x):
        if self.size == len(self.items):
            self.items = np.concatenate([self.items, self.items])
        self[self.size] = x
        self.size += 1

    def __setitem__(self, k, x):
        self.items[k] = x

    def __getitem__(self, k):
        return self.items[k]

    def __len__(self):
        return self.size


@dataclasses.dataclass(order=True)
class Particle:
    x: float
    speed: float = 1.0
    trail: list = dataclasses.field(default_factory=list, compare=False)
    boost: dataclasses.InitVar[int] = 0

    def __post_init__(self, boost):
        self.speed += boost

    def move(self):
        self.trail.append(self.x)
        self.x += self.speed


def _walk(random, mean, steps):
    for _ in range(steps):
        if random.draw() > 7:
            mean.add(random.draw())


def case_accumulators(a, log):
    mean, spread, random = Mean(), Spread(), Random(len(a))
    other = mean
    for x in a:
        if x > 0:
            other.add(x).add(1)
        spread += x
        _walk(random, mean, x)
    log(
        mean.value, mean.count, spread.value, spread(), random.draw(), other is mean, mean == spread
    )
    mean.value = 2
    log(other.value, hasattr(random, "spare"), isinstance(spread, Mean), getattr(mean, "no", 5))


def case_container(a, log):
    stack = Stack()
    for x in a:
        if stack and x < 0:
            stack[len(stack) - 1] += x
        else:
            stack.push(x)
    log.all(stack[k] for k in range(len(stack)))


def _particle(x):
    if x > 0:
        return Particle(x, boost=2)
    return Particle(-x, speed=0.5)


def case_chosen_at_run_time(a, log):
    best = Particle(0.0)
    for x in a:
        new = _particle(x)
        new.move()
        if new > best:
            best = new
    best.move()
    log(best.x, best == dataclasses.replace(best, boost=0))
    log.all(best.trail)


def case_in_a_list(a, log):
    particles = [_particle(x) for x in a]
    first = Particle(100.0)
    particles.append(first)
    for p in particles + particles[:2]:
        p.move()
    first.speed = -3
    particles.sort()
    particles[-1].move()
    log(first.x, particles[-1] is first, particles.index(first), min(particles).x)
    for p in particles:
        log.all(p.trail)


CASES = cases(globals(), "case_")


@pytest.mark.parametrize("case", CASES)
def test_objects_agree_with_python(case):
    agree(case)


def test_an_attribute_that_only_some_paths_set_is_checked():
    def case(a, log):
        random = Random(1)
        if len(a):
            random.spare = 1
        log(random.spare)

    with pytest.raises(AttributeError, match="'Random' object has no attribute 'spare'"):
        in_kernel(case)


def test_objects_are_printed_as_python_prints_them(capsys):
    @lw.kernel
    def show(x):
        trail = [1, (2, x), 3]
        print(f"{trail} {trail.pop()}", Particle(x, trail=trail))

    show[1](1.5)
    expected = f"[1, (2, 1.5), 3] 3 {Particle(1.5, trail=[1, (2, 1.5)])}\n"
    assert capsys.readouterr().out == expected


def test_a_launch_sees_changes_to_the_class():
    definitions = """
        class Base:
            step = 1
            def __init__(self, x): self.x = x
        class Counter(Base):
            def bumped(self):
                self.x += self.step
                return self.x
    """
    expressions = Expressions(definitions, "Counter(n).bumped()")
    results = [expressions.check()]
    for change in (
        "Base.step = 2",
        "def init(self, x): self.x = 3 * x\nCounter.__init__ = init",
        "def put(self, x): self.y = x + 1\nBase.x = property(lambda self: self.y, put)",
    ):
        expressions.change(change)
        results.append(expressions.check())
        assert results[-1] != results[-2]
    expressions.change("Base.__setattr__ = lambda self, name, value: None")
    with pytest.raises(lw.CompileError, match="has its own __setattr__"):
        expressions.in_kernel()


class Cached:
    @functools.cached_property
    def value(self):
        return 1


class Countdown:
    def __iter__(self):
        return self

    def __next__(self):
        raise StopIteration


CAPTURED = Mean()


def refused_alias(a, log):
    """this Mean may have been changed under another name"""
    x, y = Mean(), Mean()
    (x, y)[len(a) % 2].add(1)
    log(x.value)


def refused_slot(a, log):
    """no attribute 'other' that can be assigned"""
    Random(1).other = 1


def refused_typo(a, log):
    """(?s)no attribute 'stat'.*'state'"""
    log(Random(1).stat)


def refused_descriptor(a, log):
    """Cached.value is a descriptor"""
    log(Cached().value)


def refused_iterator(a, log):
    """(?s)__next__.*generator"""
    log.all(Countdown())


def refused_captured(a, log):
    """that the kernel has made"""
    CAPTURED.add(1)


def refused_types(a, log):
    """the attribute 'state' cannot be both"""
    random = Random(None)
    for x in a:
        random.state = x
    log(random.state)


@pytest.mark.parametrize("case", cases(globals(), "refused_"))
def test_what_cannot_be_compiled_is_refused(case):
    with pytest.raises(lw.CompileError, match=case.__doc__):
        translate(case)
