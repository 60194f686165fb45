"""Chooses how each update would be done if its element were shared: atomically, or in order."""

from collections import defaultdict

from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.sharing.partitions import Partition, can_split, partition
from lanewise.analysis.sharing.updates import Update, find_updates
from lanewise.ir import ops
from lanewise.ir.nodes import Op


class Strategies:
    """Sorts updates into `atomic` and `serial`. Any other, such as half a swap, stays as it is."""

    def __init__(self, accesses: Accesses) -> None:
        self._accesses, self.found = accesses, find_updates(accesses)
        # One without a partition must load its element again at each store.
        self.atomic: dict[Update, Partition | None] = {}
        self.serial: list[Update] = []  # those that no atomic can do
        for update in self.found:
            self._choose(update)
        self._separate_overlapping()

    def _choose(self, update: Update) -> None:
        if update.partners:
            if self._is_one_element([update, *update.partners]):
                self.serial.append(update)
        elif not update.intervening and (made := partition(self._accesses, update)):
            self.atomic[update] = made
        elif can_split(self._accesses, update):
            self.atomic[update] = None
        elif self._is_pure(update):
            self.serial.append(update)

    def _is_pure(self, update: Update) -> bool:
        """Whether only the thread's own memory changes on the way, as in a use of `lw.local`."""
        between = self._accesses.control.between(update.loads[0], update.stores[-1])
        changed = (op for op in between if op.code in ops.WRITES and op not in update.stores)
        return not any(self._accesses.of[op] for op in changed)

    def _is_one_element(self, updates: list[Update]) -> bool:
        """Whether they are the parts of a complex number, or the fields of a struct."""
        first, *others = (self._accesses.of[update.stores[0]][0] for update in updates)
        gaps = [(other.offset - first.offset).constant for other in others]
        if None in gaps or any(other.array is not first.array for other in others):
            return False
        if first.subscripts:
            return all(other.subscripts == first.subscripts for other in others)
        argument = self._accesses.arguments.get(first.array)
        if argument and all(abs(gap or 0) < argument.input.itemsize for gap in gaps):
            return True
        is_pair = gaps in ([first.size], [-first.size]) and first.op.operands[1].type.is_float
        return is_pair and first.op.location == others[0].op.location

    def _separate_overlapping(self) -> None:
        """Split or serialise updates that begin in another's retry loop and end outside it."""
        partitioned = {update: made for update, made in self.atomic.items() if made}
        begun: dict[Op, list[Update]] = defaultdict(list)
        for update in partitioned:
            for op in {*update.loads, *update.slice.users}.difference(update.stores):
                if not op.code.pure:
                    begun[op].append(update)
        for update, made in partitioned.items():
            step = dict.fromkeys(x for op in made.step for x in self._accesses.control.inside(op))
            for other in dict.fromkeys(other for op in step for other in begun[op]):
                is_whole = all(op in step for op in other.members)
                if not is_whole and self.atomic.get(update) and self.atomic.get(other):
                    self._separate(update, other, ends_inside=other.stores[-1] in step)

    def _separate(self, update: Update, other: Update, *, ends_inside: bool) -> None:
        if split := next((u for u in (other, update) if can_split(self._accesses, u)), None):
            self.atomic[split] = None
        elif not ends_inside:
            del self.atomic[other]
            self.serial.append(other)
