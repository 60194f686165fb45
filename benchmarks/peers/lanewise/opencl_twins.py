"""The kernels of kernels.cl that impl_lanewise.py has no counterpart for, shape for shape."""

import lanewise as lw

GROUP, BINS, VECTOR = 256, 256, 16


@lw.kernel(group=GROUP, math="fused")
def reduce_sum_tree(x, sums, each: int):
    part, lane = lw.group.shared(GROUP, lw.f32), lw.group.thread()
    base, total = lw.group.id() * GROUP * each + lane, lw.f32(0)
    for k in range(each):
        total += x[base + k * GROUP]
    part[lane] = total
    half = GROUP // 2
    while half > 0:
        lw.group.barrier()
        if lane < half:
            part[lane] += part[lane + half]
        half //= 2
    if lane == 0:
        sums[lw.group.id()] = part[0]


@lw.kernel(group=1, math="fused")
def reduce_sum_chunks(x, sums, each: int):
    base, totals = lw.index() * each, lw.local(VECTOR, lw.f32)
    for k in range(each // VECTOR):
        for lane in range(VECTOR):
            totals[lane] += x[base + k * VECTOR + lane]
    sums[lw.index()] = sum(totals)


@lw.kernel(group=GROUP, math="fused")
def histogram_local(x, out, each: int):
    bins, lane = lw.group.shared(BINS, lw.i32), lw.group.thread()
    base = lw.group.id() * GROUP * each + lane
    bins[lane] = 0
    lw.group.barrier()
    for k in range(each):
        lw.atomic.add(bins, x[base + k * GROUP], 1)
    lw.group.barrier()
    lw.atomic.add(out, lane, bins[lane])


@lw.kernel(group=1, math="fused")
def histogram_chunks(x, out, each: int):
    base, bins = lw.index() * each, lw.local(BINS, lw.i32)
    for k in range(each):
        bins[x[base + k]] += 1
    for b in range(BINS):
        lw.atomic.add(out, b, bins[b])


@lw.kernel(group=1, math="fused")
def scan_sums(x, sums, each: int):
    base, total = lw.index() * each, lw.i32(0)
    for k in range(each):
        total += x[base + k]
    sums[lw.index()] = total


@lw.kernel(group=1, math="fused")
def scan_chunks(x, sums, out, each: int):
    base, total = lw.index() * each, lw.i32(0)
    for chunk in range(lw.index()):
        total += sums[chunk]
    for k in range(each):
        total += x[base + k]
        out[base + k] = total
