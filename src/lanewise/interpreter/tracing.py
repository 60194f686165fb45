"""Follow the loops of a kernel thread with `sys.settrace`, beside a debugger or coverage.

Python has one trace function for each thread and one for each frame. Ours stays in both places,
passes every event on to the tool that was there, and takes the places back whenever that tool moves
into them.
"""

import bdb
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from lanewise.interpreter import progress, source
from lanewise.interpreter.coroutines import Cancelled

Trace = Callable[[FrameType, Any, Any], Any]

_STARTS_DEBUGGER = frozenset({"breakpoint", "set_trace"})


class _Traits(NamedTuple):
    code: CodeType  # held so that its id stays its own
    has_loop: bool
    starts_debugger: bool


def _classify(frame: FrameType) -> _Traits:
    code = frame.f_code
    if source.is_support_module(frame.f_globals):
        return _Traits(code, False, False)
    # Parsed while nothing is traced: a finaliser that ran inside the parser would enter it again.
    source.definition(code)
    return _Traits(code, progress.has_loop(code), not _STARTS_DEBUGGER.isdisjoint(code.co_names))


def _debugger(tool: Trace | None) -> Trace | None:
    return tool if isinstance(getattr(tool, "__self__", None), bdb.Bdb) else None


class Tracer:
    """Traces one Python thread. `poll` is called in every round of a loop, and may raise.

    `launcher` is the trace function of the thread that launched the kernel.
    """

    def __init__(self, poll: Callable[[], None], launcher: Trace | None) -> None:
        self.rounds: dict[FrameType, progress.Rounds] = {}  # for each live frame that has a loop
        self._poll = poll
        self._traits: dict[int, _Traits] = {}
        # Coverage follows new threads by itself. pdb does not, so its breakpoints would be missed.
        self._tool: Trace | None = sys.gettrace() or _debugger(launcher)
        self._tool_frames: dict[FrameType, Trace | None] = {}
        self._thread_hook, self._frame_hook = self._on_call, self._on_event
        self._active = False

    def __enter__(self) -> None:
        self._active = True
        sys.settrace(self._thread_hook)

    def __exit__(self, *exception: object) -> None:
        self._active = False
        sys.settrace(self._tool)
        self.rounds.clear()

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Trace | None:
        traits = self._traits.get(id(frame.f_code))
        if traits is None:
            traits = self._traits[id(frame.f_code)] = _classify(frame)
        if traits.starts_debugger and sys.getprofile() is None:
            sys.setprofile(self._on_profile)
        if traits.has_loop and frame not in self.rounds:  # a generator is called in each round
            self.rounds[frame] = progress.rounds_for(traits.code)
        if self._tool is None:
            return self._frame_hook if traits.has_loop else None
        # A debugger may later step out into a frame that it has no use for now.
        self._tool_frames[frame] = self._tool(frame, event, argument) or _debugger(self._tool)
        self._reclaim(frame)
        return self._frame_hook

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Trace | None:
        if event == "exception" and argument[0] is Cancelled and _debugger(self._tool):
            self._tool = None  # the failure is another thread's, so this one must not stop
            self._tool_frames.clear()
        theirs = self._tool_frames.get(frame)
        if theirs is not None:
            self._tool_frames[frame] = theirs(frame, event, argument) or theirs
            self._reclaim(frame)
        if event == "line":
            if (rounds := self.rounds.get(frame)) is not None:
                self._poll()
                rounds.advance(frame)
        elif event == "return":
            self._tool_frames.pop(frame, None)
            if not progress.is_yielding(frame):
                self.rounds.pop(frame, None)
        return self._frame_hook

    def _on_profile(self, frame: FrameType, event: str, argument: Any) -> None:
        """Take the trace functions back from `breakpoint()`, which leaves this hook alone."""
        if event == "return" and frame.f_code.co_name == "set_trace":
            self._reclaim(frame)

    def _reclaim(self, frame: FrameType | None) -> None:
        current = sys.gettrace()
        if current is self._thread_hook or not self._active:
            return
        sys.settrace(self._thread_hook)
        if current is self._tool:  # coverage puts itself back at every call
            return
        self._tool = current
        while frame is not None:
            if frame.f_trace is not self._frame_hook:
                self._tool_frames[frame] = frame.f_trace
                frame.f_trace = self._frame_hook
            frame = frame.f_back
