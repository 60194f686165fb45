import gc

import pytest

from lanewise.support.garbage import seldom_collected


@pytest.fixture(autouse=True)
def _thresholds_restored():
    usual = gc.get_threshold()
    yield
    gc.set_threshold(*usual)


def test_the_thresholds_come_back_after_an_error():
    gc.set_threshold(500, 7, 9)
    usual = gc.get_threshold()
    with pytest.raises(KeyError), seldom_collected():
        assert gc.get_threshold()[0] > 500
        raise KeyError
    assert gc.get_threshold() == usual


def test_they_come_back_when_two_threads_end_in_the_order_that_they_began():
    usual, first, second = gc.get_threshold(), seldom_collected(), seldom_collected()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual


def test_a_collector_that_is_off_stays_off():
    gc.set_threshold(0)
    with seldom_collected():
        assert gc.get_threshold()[0] == 0
