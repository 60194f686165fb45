"""Turns a vendor's complaint about generated source into an error for the user."""

from lanewise.errors import CompileError

_MAX_LOG = 8000  # characters
ADVICE = (
    "If the kernel calls an @lw.native function, check its snippet for this target. "
    "Otherwise this is a fault in Lanewise or in that compiler."
)


def quoted(log: str) -> str:
    log = log.replace("\0", "").strip()
    if len(log) > _MAX_LOG:
        log = f"{log[: _MAX_LOG // 2]}\n...\n{log[-_MAX_LOG // 2 :]}"
    return "".join(f"  {line}\n" for line in log.splitlines())


def refusal(compiler: str, log: str) -> CompileError:
    return CompileError(f"{compiler} refused the kernel's generated source:\n{quoted(log)}{ADVICE}")
