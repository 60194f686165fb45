from tests.launch.conftest import compilations, load, python, threads, twin, write  # noqa: F401
