"""The core suite, `pytest --core`: what is run on every Python version and system.

It needs only NumPy, llvmlite, pytest and pytest-timeout, and uses no device but `cpu` and `python`.
"""

from pathlib import Path

TESTS = Path(__file__).parent
PATHS = [
    TESTS / name
    for name in (
        "algorithms/test_select.py",
        "capture/test_arrays.py",
        "capture/test_sources.py",
        "capture/test_stale_code.py",
        "declaration/test_arguments.py",
        "declaration/test_options.py",
        "devices/test_threads.py",
        "interpreter",
        "language/test_checks.py",
        "language/test_compile_errors.py",
        "language/test_differences.py",
        "language/test_functions.py",
        "language/test_names.py",
        "language/test_native.py",
        "language/test_print.py",
        "language/test_text.py",
        "language/test_types.py",
        "launch/test_arrays.py",
        "launch/test_bound_launches.py",
        "launch/test_compile.py",
        "launch/test_launching.py",
        "launch/test_processes.py",
        "launch/test_profile.py",
        "platforms",
        "support/test_cache.py",
        "test_execution.py",
    )
]


def reaches(path):
    """Whether a file or a folder has any of the suite in it."""
    return any(path.is_relative_to(part) or part.is_relative_to(path) for part in PATHS)


def thinned(items):
    """Of the families' cases, only the first of each kernel is run."""
    first, kept = {}, []
    for item in items:
        case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
        if item.path.name != "test_execution.py" or (
            "device" in item.fixturenames and first.setdefault(case.function, case) is case
        ):
            kept.append(item)
    return kept
