"""C and C++ names for things that Python has named."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

# Keywords of either language, and the macros of the standard headers that look like variables.
_RESERVED = frozenset(
    """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
    I EOF NAN NULL INFINITY BUFSIZ complex errno imaginary linux math_errhandling noreturn stderr
    stdin stdout unix
    """.split()  # noqa: SIM905
)
_RESERVED_FORMS = re.compile(
    r"(u?int\w*|size|ptrdiff|w?char\d*)_t|(U?INT\w*|SIZE|FLT|DBL|RAND)_(MIN|MAX|EPSILON)"
    r"|M_(E|PI(_\d)?|LN\d+|SQRT2)|(lwi?|LWI?)_\w*[^_]"
)
# Names with a doubled underscore, or a leading one before a capital, belong to the compiler.
_PLAIN = re.compile(r"(?!.*__)([A-Za-z]|_[a-z])\w*", re.ASCII)
# A header or a library of one of these names would be found instead of the system's.
_SYSTEM_FILES = frozenset(
    """
    alloca assert complex ctype cuda endian errno features fenv float inttypes limits locale math
    pthread sched setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib string
    strings tgmath threads time uchar unistd wchar wctype c dl gcc m rt stdc++
    """.split()  # noqa: SIM905
)


def identifier(text: str) -> str:
    """Make a C name. Accents are dropped, and other letters are numbered, as in `u03b1`."""
    plain = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    spelled = "".join(c if c.isascii() or not c.isalnum() else f"u{ord(c):04x}" for c in plain)
    return re.sub(r"[^A-Za-z0-9]+", "_", spelled).strip("_")


class Namespace:
    """Hands out names, each only once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def claim(self, text: str) -> str:
        stem = text if _PLAIN.fullmatch(text) else identifier(text)
        stem = stem if _PLAIN.fullmatch(stem) else f"v{stem}"
        name, number = stem, 1
        if name in _RESERVED or _RESERVED_FORMS.fullmatch(name):
            name += "_"
        while name in self.taken:
            number += 1
            name = f"{stem.rstrip('_')}_{number}"
        self.taken.add(name)
        return name


def library_names(path: Path, chosen: str | None) -> tuple[str, str]:
    """Return the stem of the library's files, and the prefix of its C names."""
    if chosen is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", chosen):
        raise ValueError(
            f"--name must be a letter and then letters, digits, - or _, not {chosen!r}"
        )
    stem = chosen or (path.resolve().parent.name if path.stem == "__init__" else path.stem)
    prefix = identifier(stem)
    if not prefix:
        raise ValueError(f"{stem!r} cannot be made into a C name; choose one with --name")
    if not re.fullmatch(r"\w[\w.+-]*", stem, re.ASCII):
        stem = prefix
    if stem in _SYSTEM_FILES:
        raise ValueError(
            f"{stem}.h or lib{stem} would hide the system's own; choose another name with --name"
        )
    if prefix.partition("_")[0].lower() in ("lw", "lwi"):
        raise ValueError(f"C names that begin with {prefix} are reserved; choose one with --name")
    return stem, prefix if prefix[0].isalpha() else f"lib{prefix}"


def internal(prefix: str, name: str) -> str:
    """Make a symbol that no other exported library has. `LWI(name)` spells it in C."""
    return f"lwi_{name}__{prefix}"
