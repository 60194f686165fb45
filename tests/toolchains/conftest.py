from tests.launch.conftest import load, python, write  # noqa: F401
