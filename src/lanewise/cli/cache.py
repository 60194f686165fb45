"""`lanewise cache`."""

import argparse
import time

from lanewise.support import cache, eviction
from lanewise.support.sizes import spell_size


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("info", "clear"))


def _count(entries: list[eviction.Entry]) -> str:
    size = spell_size(sum(entry.size for entry in entries))
    return f"{len(entries)} entr{'y' if len(entries) == 1 else 'ies'}, {size}"


def run(options: argparse.Namespace) -> int:
    root = cache.folder()
    entries = eviction.listed(root)
    if options.action == "clear":
        left = eviction.clear(root)
        print(f"Removed {_count([*{*entries} - {*left}])} from {root}")
        if left:
            raise OSError(f"could not remove {_count(left)}, such as {left[0].path}")
        return 0
    limit = spell_size(eviction.size_limit())
    print(f"Folder    {root}\nContents  {_count(entries)}\nLimit     {limit} (LANEWISE_CACHE_SIZE)")
    if ignored := [entry for entry in entries if cache.read(entry.path) is None]:
        print(f"Ignored   {_count(ignored)}: damaged, or another user could have written there")
    if entries:
        print(f"Oldest    {time.strftime('%Y-%m-%d %H:%M', time.localtime(entries[0].time / 1e9))}")
    return 0
