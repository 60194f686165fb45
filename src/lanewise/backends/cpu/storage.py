"""Allocates the local, shared and scratch arrays that a kernel has while it runs a chunk.

A kernel also runs on its caller's thread, whose stack may be small: 512 KiB is usual for threads
that macOS starts, and 1 MiB on Windows. So only the first arrays go on the stack.
"""

from lanewise.backends.llvm.writer import Writer

STACK_BYTES = 144 * 1024  # holds a group's shared memory, and its threads' own values
_ALIGNMENT = 64


class Storage:
    def __init__(self, writer: Writer) -> None:
        self.writer, self._on_stack = writer, 0
        self._blocks: list[str] = []
        self.clears_all = False

    def allocate(self, size: int, *, zeroed: bool = False) -> str:
        """The address of so many bytes, which is valid from the function's entry on."""
        room = self._find_room(size)
        if zeroed or self.clears_all:
            self.writer.at_entry(
                f"call void @llvm.memset.p0.i64(ptr {room}, i8 0, i64 {size}, i1 false)"
            )
        return room

    def _find_room(self, size: int) -> str:
        if self._on_stack + size <= STACK_BYTES:
            self._on_stack += size
            return self.writer.slot(f"[{size} x i8]", _ALIGNMENT)
        writer, padded = self.writer, size + _ALIGNMENT

        def early(instruction: str) -> str:
            writer.at_entry(f"{(name := writer.fresh())} = {instruction}")
            return name

        writer.declare("ptr", "@malloc", "i64")
        self._blocks.append(block := early(f"call ptr @malloc(i64 {padded})"))
        # If the heap has no room, the stack is still worth a try.
        lacking = early(f"icmp eq ptr {block}, null")
        spare = early(f"alloca i8, i64 {early(f'select i1 {lacking}, i64 {padded}, i64 0')}")
        start = early(f"select i1 {lacking}, ptr {spare}, ptr {block}")
        beyond = early(f"getelementptr i8, ptr {start}, i64 {_ALIGNMENT}")
        writer.declare("ptr", "@llvm.ptrmask.p0.i64", "ptr", "i64")
        return early(f"call ptr @llvm.ptrmask.p0.i64(ptr {beyond}, i64 {-_ALIGNMENT})")

    def release(self) -> None:
        for block in self._blocks:
            self.writer.call("void", "@free", ("ptr", block))


def stack_probes(triple: str) -> str:
    """The attribute by which a large frame meets the stack's guard page, and cannot leap over it.

    On Windows for x86, LLVM always sees to that, with a call to `__chkstk`.
    """
    is_automatic = triple.startswith("x86_64") and "windows" in triple
    return "" if is_automatic else '"probe-stack"="inline-asm"'
