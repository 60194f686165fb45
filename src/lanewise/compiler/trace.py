"""What is kept of a compilation for someone who wants to look inside it."""

import time
from typing import NamedTuple

from lanewise.ir.nodes import Module
from lanewise.ir.printer import print_module
from lanewise.ir.remarks import Remark


class Step(NamedTuple):
    name: str
    seconds: float
    operations: int  # that it left


class Trace:
    """The IR's text at each stage, each pass's time, and the remarks. Its own work is not timed."""

    def __init__(self, *, locations: bool = False) -> None:
        self.locations = locations
        self.stages: dict[str, str] = {}
        self.steps: list[Step] = []
        self.remarks: list[Remark] = []
        self.restart()

    def restart(self) -> None:
        self._began = time.perf_counter()

    def step(self, name: str, module: Module) -> None:
        seconds = time.perf_counter() - self._began
        size = sum(1 for _ in module.operations())
        self.steps.append(Step(name, seconds, size))
        self.restart()

    def stage(self, name: str, module: Module) -> None:
        self.stages[name] = print_module(module.at_stage(name), locations=self.locations)
        self.restart()
