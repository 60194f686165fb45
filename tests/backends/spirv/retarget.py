"""Lower a SPIR-V module that has been translated back to LLVM, for NVIDIA and for AMD.

`python retarget.py MODULE.bc` writes `MODULE.ptx` and `MODULE.o`. It is a program
because LLVM ends the process on what it cannot lower. It supplies only Khronos's built-ins, and
fails on any other.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm


class Vendor(NamedTuple):
    triple: str
    cpu: str
    features: str
    kernel: str
    # The intrinsics for an axis, and the instructions of the built-ins that differ.
    thread: str
    group: str
    group_size: str
    barrier: str
    shuffle: str
    ballot: str
    preamble: str = ""  # what `group_size` needs


NVIDIA = Vendor(
    "nvptx64-nvidia-cuda",
    "sm_80",
    "+ptx80",
    "ptx_kernel",
    thread="call i32 @llvm.nvvm.read.ptx.sreg.tid.{axis}()",
    group="call i32 @llvm.nvvm.read.ptx.sreg.ctaid.{axis}()",
    group_size="call i32 @llvm.nvvm.read.ptx.sreg.ntid.{axis}()",
    barrier="call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)|"
    "call void @llvm.nvvm.bar.warp.sync(i32 -1)",
    shuffle="%r = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %a1, i32 %a2, i32 31)",
    ballot="%w = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %a1)",
)
AMD = Vendor(
    "amdgcn-amd-amdhsa",
    "gfx1100",
    "+wavefrontsize32",
    "amdgpu_kernel",
    thread="call i32 @llvm.amdgcn.workitem.id.{axis}()",
    group="call i32 @llvm.amdgcn.workgroup.id.{axis}()",
    group_size="zext i16 %size{axis} to i32",
    preamble="%packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\n"
    + "\n".join(
        f"%at{axis} = getelementptr i16, ptr addrspace(4) %packet, i64 {k}\n"
        f"%size{axis} = load i16, ptr addrspace(4) %at{axis}"
        for k, axis in enumerate("xyz", 2)
    ),
    barrier="call void @llvm.amdgcn.s.barrier()|call void @llvm.amdgcn.wave.barrier()",
    shuffle="%at = shl i32 %a2, 2\n%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %at, i32 %a1)",
    ballot="%w = call i32 @llvm.amdgcn.ballot.i32(i1 %a1)",
)

_UPDATES = {"IAdd": "add", "FAddEXT": "fadd", "Exchange": "xchg", "SMin": "min", "SMax": "max"}
_UPDATES |= {name: name.lower() for name in ("UMin", "UMax", "And", "Or", "Xor")}
_INTRINSICS = {name: name for name in ("sqrt", "fma", "fabs", "floor", "ceil", "trunc", "rint")}
_INTRINSICS |= {"copysign": "copysign", "popcount": "ctpop", "s_min": "smin", "s_max": "smax"}
_INTRINSICS |= {"u_min": "umin", "u_max": "umax"}
_WITH_FLAG = {"clz": "ctlz", "s_abs": "abs"}
_SUFFIXES = {"float": "f32", "double": "f64"}


def _place(vendor, name):
    lines = [vendor.preamble]
    for axis in "xyz":
        for part in ("thread", "group", "group_size"):
            lines += [f"%{part}{axis} = {getattr(vendor, part).format(axis=axis)}"]
        lines += [f"%first{axis} = mul i32 %group{axis}, %group_size{axis}"]
        lines += [f"%global{axis} = add i32 %first{axis}, %thread{axis}"]
    part = {"LocalInvocationId": "thread", "WorkgroupId": "group", "GlobalInvocationId": "global"}
    x, y, z = (f"i32 %{part[name]}{axis}" for axis in "xyz")
    lines += ["%isx = icmp eq i32 %a0, 0", "%isy = icmp eq i32 %a0, 1"]
    lines += [f"%yz = select i1 %isy, {y}, {z}", f"%n = select i1 %isx, {x}, i32 %yz"]
    return "\n".join([*lines, "%r = zext i32 %n to i64"])


def _atomic(name, type_, pointer):
    size = 8 if type_ in ("i64", "double") else 4
    if name == "Load":
        return f"%r = load atomic {type_}, {pointer} monotonic, align {size}"
    if name == "CompareExchange":
        pair = f"%p = cmpxchg {pointer}, {type_} %a5, {type_} %a4 monotonic monotonic"
        return f"{pair}\n%r = extractvalue {{{type_}, i1}} %p, 0"
    return f"%r = atomicrmw {_UPDATES[name]} {pointer}, {type_} %a3 monotonic"


def _opencl(name, type_, parameters):
    if name.startswith("vload_half"):
        return "%h = load half, ptr %a1\n%r = fpext half %h to float"
    if name == "vstore_half_r":
        return "%h = fptrunc float %a0 to half\nstore half %h, ptr %a2"
    if name.endswith("mul_hi"):
        bits, extend = int(type_[1:]), "sext" if name[0] == "s" else "zext"
        lines = [f"%w{k} = {extend} {parameters[k]} to i{2 * bits}" for k in (0, 1)]
        lines += [f"%p = mul i{2 * bits} %w0, %w1", f"%h = lshr i{2 * bits} %p, {bits}"]
        return "\n".join([*lines, f"%r = trunc i{2 * bits} %h to {type_}"])
    intrinsic = (_INTRINSICS | _WITH_FLAG)[name] + "." + _SUFFIXES.get(type_, type_)
    operands = ", ".join(parameters + ["i1 false"] * (name in _WITH_FLAG))
    return f"%r = call {type_} @llvm.{intrinsic}({operands})"


def _body(vendor, name, type_, parameters):
    if name.startswith("BuiltIn"):
        return _place(vendor, name.removeprefix("BuiltIn"))
    if name.startswith("Atomic"):
        return _atomic(name.removeprefix("Atomic"), type_, parameters[0])
    if name.startswith("ocl_"):
        return _opencl(name.removeprefix("ocl_"), type_, parameters)
    of_group, of_warp = vendor.barrier.split("|")
    return {
        "MemoryBarrier": "fence seq_cst",
        "ControlBarrier": "fence release\n%all = icmp eq i32 %a0, 2\n"
        f"br i1 %all, label %group, label %warp\ngroup:\n{of_group}\nbr label %end\n"
        f"warp:\n{of_warp}\nbr label %end\nend:\nfence acquire",
        "GroupNonUniformShuffle": vendor.shuffle,
        "GroupNonUniformBallot": f"{vendor.ballot}\n"
        "%r = insertelement <4 x i32> zeroinitializer, i32 %w, i32 0",
    }[name]


def _define(vendor, declaration):
    type_, symbol, length, rest, listed = declaration.groups()
    parameters = [f"{text} %a{k}" for k, text in enumerate(listed.split(", "))]
    body = _body(vendor, rest[: int(length)].removeprefix("__spirv_"), type_, parameters)
    header = f"define internal {type_} {symbol}({', '.join(parameters)}) alwaysinline convergent"
    return f"{header} {{\n{body}\nret {type_}{'' if type_ == 'void' else ' %r'}\n}}"


def lower(text, vendor):
    """The optimised module, and the machine that it is for."""
    text = re.sub(r"(?m)^target .*", "", text).replace("spir_func ", "")
    text = text.replace("spir_kernel", vendor.kernel).replace("addrspace(2)", "addrspace(4)")
    text = re.sub(
        r"(?m)^declare (.+) (@_Z(\d+)(\w+))\((.*)\).*", lambda found: _define(vendor, found), text
    )
    assert not re.search(r"(?m)^declare (?!.*@llvm\.)", text), "a function is not a built-in"
    if vendor is AMD:  # its private memory has an address space of its own
        text = re.sub(
            r"%(\w+) = (alloca .*, align \d+).*",
            r"%own\1 = \2, addrspace(5)\n%\1 = addrspacecast ptr addrspace(5) %own\1 to ptr",
            text,
        )
        version = '!{i32 1, !"amdhsa_code_object_version", i32 400}'  # which older linkers know
        text += f"\n!llvm.module.flags = !{{!99999}}\n!99999 = {version}"
    target = llvm.Target.from_triple(vendor.triple)
    machine = target.create_target_machine(
        vendor.cpu, vendor.features, opt=1, reloc="pic", codemodel="default"
    )
    heading = f'target datalayout = "{machine.target_data}"\ntarget triple = "{vendor.triple}"\n'
    module = llvm.parse_assembly(heading + text)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    builder.getModulePassManager().run(module, builder)
    return module, machine


def main(path):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    text = str(llvm.parse_bitcode(path.read_bytes()))
    module, machine = lower(text, NVIDIA)
    path.with_suffix(".ptx").write_text(machine.emit_assembly(module))
    module, machine = lower(text, AMD)
    path.with_suffix(".o").write_bytes(machine.emit_object(module))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
