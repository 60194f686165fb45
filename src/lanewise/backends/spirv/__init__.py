"""The SPIR-V back end: it writes lowered IR as LLVM text for the `spirv64` target."""
