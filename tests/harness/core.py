"""The core suite, `pytest --core`: what `make test` runs, on every Python version and system.

It needs only NumPy, llvmlite, pytest and pytest-timeout, and uses no device but `cpu` and `python`.
"""

from pathlib import Path

TESTS = Path(__file__).parents[1]
PATHS = [
    TESTS / name
    for name in (
        "algorithms/test_select.py",
        "analysis/sharing/test_conflicts.py",
        "analysis/test_addresses.py",
        "analysis/test_analysis.py",
        "analysis/test_uses.py",
        "arrays/test_expressions.py",
        "bundles/test_format.py",
        "capture",
        "compiler/test_remarks.py",
        "declaration",
        "devices/test_threads.py",
        "frontend/test_compile_errors.py",
        "frontend/test_names.py",
        "interop/test_stored_pickles.py",
        "interpreter",
        "ir",
        "language/test_checks.py",
        "language/test_differences.py",
        "language/test_functions.py",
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
        "library/test_vectors.py",
        "manual/test_architecture.py",
        "passes/common",
        "passes/cpu",
        "passes/gpu",
        "passes/test_coverage.py",
        "passes/test_manager.py",
        "platforms",
        "support/test_atomic_files.py",
        "support/test_cache.py",
        "test_execution.py",
        "test_snapshots.py",
    )
]
assert all(path.exists() for path in PATHS), "a part of the core suite has moved"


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
