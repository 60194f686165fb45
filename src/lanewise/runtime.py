"""Opens the pickles of release 0.1.0, which name private modules under `lanewise.runtime`.

Only `pickle` imports this, on its way to one of those modules.
"""

import pickle
import sys
from collections import namedtuple
from types import ModuleType
from typing import Any, NoReturn

from lanewise import device, kernel
from lanewise.devices.host import HostBuffer
from lanewise.launch.profiles import Row


def _kernel(origin: Any, options: Any, scope: dict[str, Any]) -> Any:
    (made := kernel(origin)).__setstate__((options._asdict(), scope))
    return made


def _copied_kernel(*_: object) -> NoReturn:
    raise pickle.UnpicklingError(
        "a kernel that Lanewise 0.1.0 copied whole opens in that release only. Pickle it again, or "
        "define it in a module that can be imported"
    )


_STORED_NAMES: dict[str, dict[str, Any]] = {
    "devices": {},
    "devices.contents": {"HostBuffer": HostBuffer},
    "devices.gpu": {},
    "devices.gpu.buffers": {"_restore": lambda gpu, elements: gpu.array(elements)},
    "devices.registry": {"device": device},
    "kernel": {"_restore": _kernel},
    "options": {"Options": namedtuple("Options", "device group math checks stream signatures")},
    "pickling": {"_unpack": _copied_kernel, "_find_or_unpack": _copied_kernel},
    "profiles": {"Row": Row},
}
for _name, _objects in _STORED_NAMES.items():
    sys.modules[f"{__name__}.{_name}"] = _module = ModuleType(f"{__name__}.{_name}")
    vars(_module).update(_objects)
