"""The native launcher and thread pool, generated as LLVM IR so that no C compiler is needed."""
