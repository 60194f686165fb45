import pytest


@pytest.fixture
def without_verifier(monkeypatch):
    """For a very large kernel, where verifying after each pass takes a third of the time."""
    monkeypatch.delenv("LANEWISE_VERIFY")
