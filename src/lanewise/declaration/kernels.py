"""What a kernel declares, which is all that compiling it needs apart from its arguments."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

from lanewise.capture.requests import Request
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.devices.base import Device


class Declaration:
    """A kernel's function, options and parameters.

    `scope` has the locals of the defining function that string annotations name.
    """

    def __init__(self, function: FunctionType, options: Options, scope: Mapping[str, Any]) -> None:
        self.function, self.options, self.scope = function, options, scope
        self.name = function.__name__
        self._parameters: Parameters | None = None
        # Where `launch/` keeps its plans, so that they last as long as anything can launch this.
        self.planners: dict[Device, Any] = {}

    @property
    def parameters(self) -> Parameters:
        """Read on first use, since an annotation may name a class that is defined further down."""
        self._parameters = self._parameters or Parameters(self.function, self.scope)
        return self._parameters

    def request(self, arguments: tuple[Any, ...], shape: tuple[int, ...] = ()) -> Request:
        """Check one argument for each parameter, and say what to compile for them.

        Without a shape or a group, the rank is left for the translation to decide.
        """
        options, (passing, roots) = self.options, self.parameters.check(arguments)
        return Request(
            self.function,
            passing,
            roots,
            len(shape or options.group or ()) or None,
            options.group,
            options.math,
            options.checks,
            options.independent,
            math_given=options.math_given,
            shape=shape,
            lanes=options.lanes,
        )
