"""The number of lanes that suits straight-line code."""

from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Region, cost_of, find, walk
from lanewise.ir.remarks import Kind, remark

# A body that costs more than this has enough independent work to hide its own latency.
LONG_BODY = 400
# A body that costs this much waits on its own chains of arithmetic more than on memory.
_BUSY_BODY = 32
# Records of more bytes than this fill the registers at the hardware's own width.
_WIDE_RECORD = 12
MAX_LANES = 32


def because(lanes: int, reason: str) -> int:
    remark(Kind.LANES, None, reason)
    return lanes


def lanes_without_loops(body: Region, uniformity: Uniformity, width: int) -> int:
    accesses = find(body, ops.LOAD, ops.STORE)
    if cost_of(body) > LONG_BODY:
        return because(width, "a long body hides its own latency")
    moving = [op for op in accesses if uniformity.stride(op.operands[0])]
    sizes = [access_size(op) for op in moving]
    if scattered := [op for op in accesses if uniformity.varies(op.operands[0])]:
        is_lookup = all(op.code is ops.LOAD and access_size(op) < 4 for op in scattered)
        if is_lookup and len(scattered) == 1:
            return because(min(4 * width, MAX_LANES), "it looks up small elements in one table")
        return because(width, "more would not speed up its gathers or scatters")
    if max(sizes, default=4) == 1:
        return because(min(4 * width, MAX_LANES), "its elements are bytes")
    if any(abs(uniformity.stride(op.operands[0]) or 0) > _WIDE_RECORD for op in moving):
        return because(width, "its wide elements fill the registers")
    floats = [x for x in walk(body) if x.code.pure and x.type.is_float and uniformity.varies(x)]
    if cost_of(floats) >= _BUSY_BODY:
        lanes = min((2 if any(op.type.bits == 64 for op in floats) else 4) * width, MAX_LANES)
        return because(lanes, "its chains of arithmetic wait on their own latency")
    # Two registers also overlap a long chain's latencies.
    is_double = 8 not in sizes and (width < 16 or max(sizes, default=4) <= 2)
    return because(width * (1 + is_double), "its arithmetic is light, so it waits mostly on memory")
