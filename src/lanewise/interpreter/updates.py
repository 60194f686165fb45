"""Tell updates from plain loads and stores.

An update is a load and then a store of one element by one thread, with no other store, fence or
collective between, where the stored value or a test around the store depends on the load.
Updates may interleave, as those of a struct's fields do.

A store is known for one as it is made. A load is not, since a thread whose test fails never stores.
So loads are judged by their place in the source, once the launch has shown what follows them there.
"""

import functools
from collections import defaultdict
from types import CodeType, FrameType

from lanewise.interpreter import dependence, source
from lanewise.interpreter.dependence import CallStack, Dependence


class Site:
    """An expression, with the calls that led to it. A launch has one object for each."""

    def __init__(self, caller: "Site | None", code: CodeType, offset: int) -> None:
        self.caller, self.code, self.offset = caller, code, offset

    @functools.cached_property
    def stack(self) -> CallStack:
        outer = self.caller.stack if self.caller else ()
        return (*outer, dependence.frame_at(self.code, self.offset))


# A site that loads, the offset of the field that it loads in a struct, and the number of the
# operand, where the site works on whole arrays. That is None if it mixes elements, as a sum does.
Load = tuple[Site, int, int | None]


class Updates:
    """The loads and stores that one launch has paired. `base` is the code that calls the kernel."""

    def __init__(self, base: CodeType) -> None:
        self._base = base
        self._sites: dict[tuple[Site | None, int, int | source.Span], Site] = {}
        self._dependence = functools.cache(lambda a, b: dependence.dependence(a.stack, b.stack))
        # The addresses that the running thread has loaded since its last effect, and not stored to.
        self._open: dict[Load, set[int]] = defaultdict(set)
        self._closing: Site | None = None  # the store in progress, which may cover a whole row
        self._paired: set[Load] = set()  # the open loads that it has completed
        # The open loads that other updates' stores have passed, as in `_unfinished`.
        self._passed: dict[Load, set[tuple[Site | None, bool]]] = defaultdict(set)
        self._stores: set[Site] = set()
        self._partners: dict[Load, set[Site]] = defaultdict(set)  # the stores that completed each
        # For a load that was left open: the store that came next, and whether it completed another.
        self._unfinished: dict[Load, set[tuple[Site | None, bool]]] = defaultdict(set)

    def site(self, frame: FrameType) -> Site:
        """Return the site that a frame of the user's code is at."""
        outer = frame.f_back
        while outer and outer.f_code is not self._base and source.is_internal(outer):
            outer = outer.f_back
        caller = self.site(outer) if outer and outer.f_code is not self._base else None
        key = caller, id(frame.f_code), frame.f_lasti
        if key not in self._sites:
            # One expression has several offsets, as Python copies and specialises instructions.
            span = source.span_at(frame.f_code, frame.f_lasti)
            made = Site(caller, frame.f_code, frame.f_lasti)
            self._sites[key] = self._sites.setdefault((*key[:2], span), made)
        return self._sites[key]

    def load(self, load: Load, address: int) -> None:
        if self._closing is not None:
            self._end_store(self._closing)
        if load[2] is not None:
            self._open[load].add(address)

    def store(self, site: Site, address: int | None) -> bool:
        """Note a store, and give whether it completes an update. An atomic has no address."""
        if self._closing is not None and self._closing is not site:
            self._end_store(self._closing)
        self._closing, completes = site, False
        self._stores.add(site)
        for load, addresses in self._open.items():
            if address in addresses and self._dependence(load[0], site):
                addresses.discard(address)
                self._partners[load].add(site)
                self._paired.add(load)
                completes = True
        return completes

    def interrupt(self) -> None:
        """Close the running thread's open loads: none of them can begin an update any more."""
        self._close([*self._open])

    def _end_store(self, store: Site) -> None:
        """Close the loads that a store ends: all but the rest of its row, and those it ignores."""
        sites = {load[0] for load in self._paired}
        closed = []
        for load, addresses in self._open.items():
            if addresses and sites and (load[0] in sites or not self._dependence(load[0], store)):
                self._passed[load].add((store, load in self._paired))
            else:
                closed.append(load)
        self._close(closed)

    def _close(self, loads: list[Load]) -> None:
        for load in loads:
            passed = self._passed.pop(load, ())
            if self._open.pop(load):
                self._unfinished[load].update(passed, [(self._closing, load in self._paired)])
        self._paired.clear()
        self._closing = None

    def is_update(self, load: Load) -> bool:
        """Whether a load began an update, or would have, every time that it was made."""
        if load[2] is None:
            return False
        site, partners = load[0], self._partners[load]
        for store, completed_another in self._unfinished[load]:
            # In a loop, the loads of earlier rounds may have failed their test.
            if store in partners and not (
                completed_another and dependence.loads_once(site.stack, store.stack)
            ):
                return False
        own = [self._dependence(site, store) for store in partners] + self._never_made(site)
        others = [self._dependence(site, store) for store in self._stores - partners]
        tests = frozenset().union(*(found.tests for found in own))
        if tests:
            return all(tests.isdisjoint(found.tests) for found in others)
        return bool(own) and not (self._unfinished[load] and any(others))

    def _never_made(self, site: Site) -> list[Dependence]:
        """Find the stores that would have completed the load, had any thread come to them."""
        made = {store.stack for store in self._stores}
        stores = dependence.stores_to_same_element(site.stack)
        found = (dependence.dependence(site.stack, store) for store in stores if store not in made)
        return [*filter(None, found)]
