"""Says what each line of a kernel became, and what would make it faster."""

from collections import defaultdict

from lanewise.abi.targets import GpuTarget
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split, usual_path
from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import MAX_FIELDS, find_wide_accesses
from lanewise.compiler.facade import Compilation
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, walk


def _access(op: Op, uniformity: Uniformity) -> str:
    loads = op.code is ops.LOAD
    size, stride = access_size(op), uniformity.stride(op.operands[0])
    if stride in (0, size, -size):
        return f"{'vector' if stride else 'scalar'} {op.code.name}"
    if stride and stride % size == 0 and 0 < stride <= MAX_FIELDS * size:
        return f"strided {op.code.name} (faster with an array for each field)"
    return f"{'gather' if loads else 'scatter'} (faster if neighbours use neighbouring elements)"


def _note(op: Op, uniformity: Uniformity) -> str | None:
    match op.code:
        case ops.LOAD | ops.STORE:
            return _access(op, uniformity)
        case ops.CHECK:
            return f"check kept ({op.attr.error})"
        case ops.IF if not uniformity.is_uniform(op.operands[0]):
            return "divergent branch (both arms run where neighbours disagree)"
        case ops.LOOP:
            divergent = "divergent loop (neighbours wait for the one with most rounds)"
            return divergent if uniformity.divergent_branch(op) else "uniform loop"
        case ops.CONVERT if op.type is types.F64 and op.operands[0].type is types.F32:
            return "promotion to f64 (lw.f32(...) on the other operand doubles the lanes)"
    if (
        op.code.pure
        and op.code is not ops.CONVERT
        and op.type in (types.I64, types.U64)
        and uniformity.varies(op)
    ):
        return "64-bit lanes (a cast to lw.i32 halves the work)"
    return None


def _gpu_note(op: Op, uniformity: Uniformity) -> str | None:
    if op.code in (ops.LOAD, ops.STORE):
        if op.operands[0].type is not types.GLOBAL:
            return f"{op.operands[0].type} {op.code.name}"
        return _access(op, uniformity).replace("vector", "coalesced").replace("scalar", "uniform")
    if op.code.pure and op.type is types.F64 and uniformity.varies(op):
        return "f64 arithmetic (slow on most GPUs)"
    return None if op.code.pure else _note(op, uniformity)


def _heading(compilation: Compilation) -> list[str]:
    on_gpu = isinstance(compilation.target, GpuTarget)
    module, schedule = (
        compilation.module if on_gpu else compilation.lowered,
        compilation.lowered.schedule,
    )
    count, body = schedule.lanes, module.kernel.body
    lines = [f"{module.kernel.name}: {count} lane{'s' * (count > 1)}, math={module.math!r}"]
    if count == 1:
        lines.append("Threads run one at a time, and LLVM vectorises the loops that it can.")
    if schedule.folded_row:
        lines.append(f"Each lane runs a whole row of {schedule.folded_row} threads.")
    if schedule.tile_rows > 1:
        lines.append(
            f"It reads or writes down columns, so {schedule.tile_rows} rows are run as tiles."
        )
    if schedule.disjoint:
        lines.append("It is slower if an array that it writes overlaps another argument.")
    if find_split(body):
        lines.append("Threads near an edge run a masked copy with every check; the rest run this:")
    return lines


def explain(compilation: Compilation) -> str:
    on_gpu = isinstance(compilation.target, GpuTarget)
    module, schedule = (
        compilation.module if on_gpu else compilation.lowered,
        compilation.lowered.schedule,
    )
    body, flow = usual_path(module.kernel.body), Flow(module.kernel.body)
    uniformity = Uniformity(module.kernel.body, vector_seed(module.rank, schedule.lanes), flow)
    records = (
        []
        if on_gpu
        else find_wide_accesses(
            body,
            uniformity,
            Addresses(body, flow, disjoint=schedule.disjoint),
            in_step=bool(module.group),
            has_masks=getattr(compilation.target, "has_masks", False),
        )
    )
    wide = {op: record for record in records for op in record.offsets}
    # The few rounds that are left over from a row's blocks are not worth a note.
    in_blocks = {(op.location, op.code) for op, record in wide.items() if record.is_block}
    notes: dict[tuple[str, int, str], dict[str, None]] = defaultdict(dict)

    def add(op: Op, note: str | None) -> None:
        if op.location and note:
            notes[op.location.file, op.location.line, op.location.text][note] = None

    describe = _gpu_note if on_gpu else _note
    for op in walk(body):
        if (op.location, op.code) in in_blocks:
            add(op, f"{op.code.name} in transposed blocks")
        else:
            add(op, f"interleaved {op.code.name}" if op in wide else describe(op, uniformity))
    kept = {op.location for op in walk(body) if op.code is ops.CHECK}
    for op in compilation.checks:
        add(op, None if op.location in kept else "check removed")
    for _, stores, _, level in compilation.portable.shared.updates:
        for op in stores if level <= compilation.artefact.sharing else ():
            add(op, "atomic update (faster with independent=True, if no two threads share it)")
    lines = _heading(compilation)
    shown = None
    for (file, line, text), found in sorted(notes.items()):
        if file != shown:
            lines.append(shown := file)
        lines += [
            f"{line:5}  {text}",
            f"{'':5}  {' ' * (len(text) - len(text.lstrip()))}^ {', '.join(found)}",
        ]
    return "\n".join(lines)
