"""The writer of LLVM text that the CPU and SPIR-V back ends share."""
