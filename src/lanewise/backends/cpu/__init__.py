"""The CPU back end: it vectorises across threads, and writes LLVM IR as text."""
