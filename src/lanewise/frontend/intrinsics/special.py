"""The ufuncs of `scipy.special`. A program that uses one has imported SciPy, so this need not."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend import calls, kinds, promotions, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import of_arity
from lanewise.frontend.values import Val
from lanewise.library import arrays as table

NAMES = [
    "erf",
    "erfc",
    "gamma",
    "gammaln",
    "loggamma",
    "gammasgn",
    "rgamma",
    "beta",
    "betaln",
    "digamma",
    "psi",
    "expit",
    "log_expit",
    "logit",
    "ndtr",
    "log_ndtr",
    "xlogy",
    "xlog1py",
    "entr",
    "rel_entr",
    "kl_div",
    "expm1",
    "log1p",
    "exp2",
    "exp10",
    "cbrt",
    "exprel",
    "cosm1",
    "boxcox",
    "boxcox1p",
    "inv_boxcox",
    "inv_boxcox1p",
    "huber",
    "pseudo_huber",
]


def handler(ufunc: np.ufunc) -> Callable[..., Val] | None:
    """Find what translates a ufunc's calls. None unless it is SciPy's."""
    if getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is not ufunc:
        return None

    def refuse(frame: Frame, *_: Val) -> Val:
        raise refusal(frame, f"scipy.special.{ufunc.__name__}")

    return of_arity(ufunc.nin, _call, ufunc) if ufunc.__name__ in NAMES else refuse


def refusal(frame: Frame, name: str) -> CompileError:
    """Say that kernels lack a function of SciPy's, and what they have."""
    own = name.rpartition(".")[2]
    if alike := next((x for x in (f"linalg.{own}", own) if x in table.FUNCTIONS), None):
        advice = f"The nearest that they have is np.{alike}, whose options may differ."
    elif name.startswith("scipy.special."):
        advice = f"They have {', '.join(sorted(NAMES))}."
    else:
        advice = "Write it with the functions that docs/numpy.md lists."
    return frame.error(f"kernels do not support {name}", advice)


def _call(frame: Frame, ufunc: np.ufunc, *operands: Val) -> Val:
    name = ufunc.__name__
    values = [conv.as_number(frame, x, f"in a kernel, scipy.special.{name}") for x in operands]
    classes = [protocols.class_of(frame, value).obj for value in values]
    given: list[Any] = [cls if cls in (int, float) else np.dtype(cls) for cls in classes]
    kind = kinds.F32 if ufunc.resolve_dtypes((*given, None))[-1] == np.float32 else kinds.F64
    promotions.note_promotion(frame, kind, *values)
    arguments = (conv.convert(frame, value, kind) for value in values)
    result = calls.call_library(frame, "special", name, *arguments)
    return conv.convert(frame, conv.as_number(frame, result), kind)
