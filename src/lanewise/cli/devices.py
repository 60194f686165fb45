"""`lanewise devices`."""

import argparse

from lanewise.devices import registry
from lanewise.errors import DeviceError


def declare(_: argparse.ArgumentParser) -> None:
    """Declare no options."""


def run(_: argparse.Namespace) -> int:
    missing = []
    for kind in registry.HOSTS + registry.GPUS:
        try:
            found = registry.of_kind(kind)
        except DeviceError as error:
            missing.append(f"{kind:<10}{str(error).removeprefix(f'{kind} cannot be used: ')}")
            continue
        for device in found:
            limits = (
                f"compute units {device.compute_units}, warp {device.warp_size}, "
                f"group {device.max_group}, shared {device.max_shared // 1024} KiB"
            )
            print(f"{device.name:<10}{device.description} ({limits})")
    if missing:
        print("\nNot available:", *missing, sep="\n")
    return 0
