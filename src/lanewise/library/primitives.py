"""What library code may call besides the public language."""


def fast_math() -> bool:
    """Whether the kernel asked for `math="fast"`. A compile-time value."""
    return False
