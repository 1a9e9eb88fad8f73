from hypothesis import given
from hypothesis import strategies as st

from kcnrc.cameras.lag import Lag

STEP = 1 / 15


@given(st.floats(0.3, 3), st.floats(-1e5, 1e5))
def test_a_camera_whose_stamps_run_slow_or_fast_stays_fresh(pace, start):
    lag = Lag()
    assert all(lag.is_fresh(start + n * STEP, n * STEP * pace, was_awaited=True) for n in range(500))


@given(st.floats(1.2, 10))
def test_a_burst_after_a_stall_is_old_until_it_has_caught_up(stall_s):
    lag = Lag()
    lag.is_fresh(0, 0, was_awaited=True)
    for n in range(1, 200):
        now = max(n * STEP, stall_s)
        age = now - n * STEP
        is_fresh = lag.is_fresh(n * STEP, now, was_awaited=n == 1 or not age)
        assert is_fresh == (age < 1) or abs(age - 1) < 0.02


def test_a_decoder_that_falls_behind_gives_no_old_frames():
    lag = Lag()
    fresh = [lag.is_fresh(n * STEP, 2 * n * STEP, was_awaited=False) for n in range(100)]
    assert fresh == [True] * 16 + [False] * 84
