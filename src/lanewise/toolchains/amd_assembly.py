"""Lists the instructions of an AMD code object, with the library that is behind hipRTC."""

import ctypes
import struct
from ctypes import CFUNCTYPE, byref, c_char_p, c_uint64, c_void_p
from pathlib import Path

from lanewise.errors import DeviceError

_SECTION_TABLE = struct.Struct("<40xQ10xHH")  # in an ELF header: offset, entry size and count
_SECTION = struct.Struct("<8xQQQQ")  # flags, address, offset and size
_EXECUTABLE = 4
_WORD = 4
_PADDING = ("s_nop 0", "s_code_end")


def _code(binary: bytes) -> tuple[int, bytes]:
    """Return the address and the contents of the executable section."""
    table, step, count = _SECTION_TABLE.unpack_from(binary)
    sections = (_SECTION.unpack_from(binary, table + k * step) for k in range(count))
    _, address, offset, size = next(item for item in sections if item[0] & _EXECUTABLE)
    return address, binary[offset : offset + size]


def disassemble(binary: bytes, arch: str, folder: Path) -> str:
    (start, code), found = _code(binary), list[str]()

    def read(address: int, to: int, size: int, _: object) -> int:
        piece = code[address - start : address - start + size]
        ctypes.memmove(to, piece, len(piece))
        return len(piece)

    callbacks = (
        CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)(read),
        CFUNCTYPE(None, c_char_p, c_void_p)(lambda text, _: found.append(text.decode().strip())),
        CFUNCTYPE(None, c_uint64, c_void_p)(lambda address, _: found.append(f"; to {address:#x}")),
    )
    path = min(folder.glob("libamd_comgr.so*"), default=None)
    manager, info, size = path and ctypes.CDLL(str(path)), c_uint64(), c_uint64()
    name = f"amdgcn-amd-amdhsa--{arch}".encode()
    if not manager or manager.amd_comgr_create_disassembly_info(name, *callbacks, byref(info)):
        raise DeviceError(f"there is no libamd_comgr in {folder} that can disassemble {arch}")
    lines, at = [], start
    while at < start + len(code):
        found.clear()
        failed = manager.amd_comgr_disassemble_instruction(info, c_uint64(at), None, byref(size))
        lines.append(f"{at:#08x}  {'(not an instruction)' if failed else ' '.join(found)}")
        at += max(size.value, _WORD)
    manager.amd_comgr_destroy_disassembly_info(info)
    while lines and lines[-1].endswith(_PADDING):
        lines.pop()
    return "\n".join(lines) + "\n"
