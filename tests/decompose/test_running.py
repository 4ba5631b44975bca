import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import workbench
from workbench.decompose import _ensemble, ceemdan, eemd, emd
from workbench.support import running

X = np.random.default_rng(0).normal(size=10_000)


def test_only_long_runs_show_progress(capsys, monkeypatch):
    eemd(X[:500])
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(running, "QUIET_SECONDS", -1)
    eemd(X, 20)
    out, err = capsys.readouterr()
    assert not out
    assert "EEMD" in err
    assert "/20" in err


@pytest.mark.parametrize("decompose", [eemd, ceemdan])
@pytest.mark.parametrize("workers", [1, 3])
def test_ctrl_c_stops_every_thread(decompose, workers, monkeypatch, request):
    # A shell starts its background jobs with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    draw = _ensemble.Ensemble.noise

    def interrupting(self, batch):
        if 50 in batch:
            signal.raise_signal(signal.SIGINT)
        return draw(self, batch)

    monkeypatch.setattr(_ensemble.Ensemble, "noise", interrupting)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        decompose(X, 10**7, workers=workers)
    assert set(threading.enumerate()) <= before


def test_an_error_in_another_thread_stops_the_run_and_reaches_the_caller():
    done = []

    def work(number):
        done.append(number)
        return np.empty(2**50 if number == 5 else 1)

    with pytest.raises(MemoryError):
        list(running.in_parallel(work, range(1000), 2))
    assert len(done) < 20


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache with XDG_CACHE_HOME")
def test_a_read_only_install_on_a_plain_processor_compiles_once(tmp_path):
    copy = tmp_path / "workbench"
    shutil.copytree(Path(workbench.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    (copy / "decompose/__pycache__").touch()  # blocks the folder even for root
    np.save(tmp_path / "x.npy", X)
    script = """
import numpy as np
from workbench.decompose import eemd, emd
from workbench.decompose._kernels import sift_rows
np.savez("imfs.npz", emd(np.load("x.npy")).imfs, eemd(np.load("x.npy"), 2, max_imfs=1).imfs)
print(sum(sift_rows.stats.cache_hits.values()), sift_rows.stats.cache_path)
"""
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "home")}
    environment |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    for hits in [0, 2]:  # one for each precision
        line = [sys.executable, "-c", script]
        said = subprocess.check_output(line, cwd=tmp_path, env=environment, text=True)
        assert said.startswith(f"{hits} {tmp_path / 'home'}")
    with np.load(tmp_path / "imfs.npz") as saved:
        double, single = saved.values()
    np.testing.assert_allclose(double, emd(X).imfs, rtol=0, atol=1e-10)
    np.testing.assert_allclose(single, eemd(X, 2, max_imfs=1).imfs, rtol=0, atol=1e-5)
