"""VMD against vmdpy, the port of its authors' program."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vmdpy import VMD

import workbench as wb
from workbench.decompose import vmd


def mixed(count, seed=0):
    rng, time = np.random.default_rng(seed), np.arange(count)
    tones = [
        size * np.cos(2 * np.pi * hz * time) for size, hz in ((1, 0.02), (0.5, 0.13), (0.3, 0.31))
    ]
    return sum(tones) + rng.normal(0, 0.1, count), tones


@given(st.integers(100, 500), st.integers(2, 5), st.sampled_from([500, 2000]), st.integers(0, 99))
def test_the_modes_are_vmdpys(half, modes, alpha, seed):
    x = mixed(2 * half, seed)[0]
    # vmdpy copies its last line to half the rate, which shows in signals as short as these.
    theirs, _, centres = VMD(x, alpha, 0, modes, False, 1, 1e-7 * np.mean(x**2))
    assert vmd(x, modes, alpha).imfs == pytest.approx(theirs[np.argsort(-centres[-1])], abs=3e-3)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_tones_are_parted_in_any_unit_and_an_odd_last_sample_is_kept(scale):
    x, tones = mixed(2001)
    found = vmd(scale * x, modes=3)
    assert found.signal / scale == pytest.approx(x)
    assert (found.imfs[::-1] / scale - tones).std(axis=1).max() < 0.04


def test_silence_has_empty_modes_and_a_mistake_is_refused():
    assert not vmd(np.zeros(9), modes=2).imfs.any()
    for options in ({"modes": 0}, {"modes": 1000}, {"alpha": -1}):
        with pytest.raises(wb.WorkbenchError):
            vmd(np.ones(9), **options)
