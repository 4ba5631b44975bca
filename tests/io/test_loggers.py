"""Clocks and counters are never signals, and whatever a file holds is read or named."""

import csv
import re

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import workbench as wb

X = np.random.default_rng(0).normal(size=(2, 600)).round(4)
REFUSED = {
    "row_per_sensor_event.csv": "--resample",
    "lecroy_256_segments.trc": "sequence of sweeps",
    "keysight_fft.bin": "a spectrum",
    "one_line_value_time_pairs.txt": "readings and times by turns",
}


def saved(tmp_path, *columns, header=""):
    rows = (",".join(f"{cell:.15g}" for cell in row) for row in zip(*columns, strict=True))
    (path := tmp_path / "log.csv").write_text(header + "\n".join(rows) + "\n")
    return path


def test_loggers_files(measured):
    folder = measured / "instruments" / "loggers"
    with (folder / "index.csv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index) if "*" not in row["file"]]
    for row in rows:
        if words := REFUSED.get(row["file"]):
            with pytest.raises(wb.WorkbenchError, match=words):
                wb.read(folder / row["file"])
            continue
        rate = float(re.findall(r"[\d.]+", row["rate_hz"])[-1])
        given = rate if "none" in row["rate_hz"] or "twincat" in row["file"] else None
        found = wb.read(folder / row["file"], given, holding=["X850_DE_time"])
        assert (found.rate, len(found)) == (pytest.approx(rate, 1e-3), int(row["samples"])), row
        stated = re.sub(r" \(.*?\)| \[.*?\]|; EXT.*", "", row["channels"]).split("; ")
        if stated[0][0].isdigit():
            assert len(found.channels) == int(stated[0][0]), row
        elif found.channels[0] == "channel 1":
            assert len(found.channels) == len(stated), row
        else:
            assert list(found.channels) == stated, row
        assert len(found.gaps) == ("with a gap" in row["channels"]), row
    assert wb.read(folder / "keysight_with_logic.bin").left_out == ("EXT",)


@given(st.integers(3600, 86_399), st.sampled_from([2, 5, 20, 250]), st.booleans())
def test_a_time_of_day_in_digits_or_columns_gives_its_rate(tmp_path_factory, start, step, apart):
    ms = (1000 * start + step * np.arange(600)) % 86_400_000
    parts = [ms // 3_600_000, ms // 60_000 % 60, ms // 1000 % 60, ms % 1000]
    clock = parts if apart else [np.dot([10**7, 10**5, 1000, 1], parts)]
    header = "" if apart else "Time,X,Y\n"
    found = wb.read(saved(tmp_path_factory.mktemp("clock"), *clock, *X, header=header))
    assert (found.rate, found.gaps) == (pytest.approx(1000 / step), ())
    assert np.array_equal(found.samples, X)


@pytest.mark.parametrize("wrap", [256, 10**6])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_counter_in_any_column_shows_lost_samples(tmp_path, place, wrap):
    columns = [*X]
    columns.insert(place, np.r_[:400, 410:610] % wrap)
    found = wb.read(saved(tmp_path, *columns), 100)
    assert found.gaps == ((400, pytest.approx(0.1)),)
    assert np.array_equal(found.samples, X)


def test_a_count_of_microseconds_is_no_channel_and_no_seconds(tmp_path):
    micros = 105_928_000 + 2000 * np.arange(600)
    for columns, header in [((*X, micros), ""), ((micros, *X), "time,X,Y\n")]:
        path = saved(tmp_path, *columns, header=header)
        assert (wb.read(path).rate, wb.read(path, 500).rate) == (None, 500)
        assert np.array_equal(wb.read(path).samples, X)


def test_late_stamps_are_no_gaps_but_lost_rows_are(tmp_path):
    times = np.r_[:300, 320:620] / 100
    for row in range(20, 600, 50):
        times[row : row + 3] += [0.02, 0.013, 0.006]
    found = wb.read(saved(tmp_path, times, *X, header="time,X,Y\n"))
    assert (found.rate, [gap.index for gap in found.gaps]) == (100, [300])


def test_uneven_rows_are_resampled_on_request(tmp_path):
    times = np.cumsum(np.random.default_rng(0).exponential(0.002, 3000))
    path = saved(tmp_path, times, np.sin(2 * np.pi * 5 * times), header="time,X\n")
    found = wb.Dataset.open(path, resample=100)[0].load()
    true = np.sin(2 * np.pi * 5 * (times[0] + np.arange(len(found)) / 100))
    assert found.rate == 100
    assert np.abs(found.samples[0] - true).max() < 0.02


def test_a_channel_whose_time_column_is_shifted_is_read_or_named(tmp_path):
    for shift in (0.5, 7, 1000):
        ms = np.arange(600)
        header = "Name,current,Name,speed\nSampleTime[ms],1,SampleTime[ms],1\n"
        found = wb.read(saved(tmp_path, ms, X[0], ms + shift, X[1], header=header))
        assert {*found.channels, *found.left_out} == {"current", "speed"}
        assert ("speed" in found.channels) == (shift < 1)


def test_hdf5_opens_with_its_attributes_and_other_binary_files_are_named(tmp_path):
    with h5py.File(tmp_path / "rig.h5", "w") as file:
        file.attrs["sampling_rate"] = 2000
        file.create_dataset("motor/Ia", data=X[0]).attrs["units"] = "A"
    found = wb.read(tmp_path / "rig.h5")
    assert (found.rate, found.channels, found.units) == (2000, ("Ia",), ("A",))
    (tmp_path / "rig.xyz").write_bytes(b"Maker's format\n" * 400 + X.tobytes())
    with pytest.raises(wb.WorkbenchError, match="binary data of no known format"):
        wb.read(tmp_path / "rig.xyz")


def test_the_manuals_patterns_open_the_public_sets_layouts(tmp_path):
    def write(path, content):
        (path := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        savemat(path, content) if path.suffix == ".mat" else content.to_csv(
            path, index=False, header=False
        )

    for n, name in enumerate(["IR007_0", "OR007@6_1"], 105):
        write(f"cwru/{name}.mat", {f"X{n}_DE_time": X[0, :, None], f"X{n}_FE_time": X[1, :, None]})
    for folder, name in [
        ("1 - Three Baseline", "baseline_1"),
        ("4 - Seven Inner Race Fault", "InnerRaceFault_vload_2"),
    ]:
        write(
            f"mfpt/{folder} Conditions/{name}.mat",
            {"bearing": {"gs": X[0, :, None], "sr": 48828, "rate": 25, "load": 270}},
        )
    for name in ("Bearing1_1", "Bearing1_2"):
        clock = {"h": 9, "m": 39, "s": 39, "us": 65_664 + np.arange(600) / 0.0256}
        write(f"Learning_set/{name}/acc_00001.csv", pd.DataFrame(clock | {"x": X[0], "y": X[1]}))
    for name in ("K001", "KA01"):
        named = [{"Name": n, "Data": x} for n, x in zip(["force", "vibration_1"], X, strict=True)]
        run = {"X": [{"Name": "", "Data": np.arange(600) / 64_000}], "Y": named}
        write(f"kat/{name}/N15_M07_F10_{name}_1.mat", {f"N15_M07_F10_{name}_1": run})
    from tests.test_docs import ROOT

    page = (ROOT / "docs/your-own-study.md").read_text("utf-8")
    rows = re.findall(r"\| `([^`]*\{[^`]*)` \| (?:`([^`]*)`)? ?\|", page)
    assert len(rows) == 4
    for pattern, options in rows:
        table = wb.windows(tmp_path / pattern, 0.005, **eval(f"dict({options})"))
        assert table["error"].isna().all()
        assert table["group"].nunique() == 2
        assert len(table["samples"][0]) == 1 + ("Learning" in pattern)
        assert set(table.get("label", ["baseline"])) <= {"baseline", "InnerRaceFault"}


STEPS = np.arange(600)
CLOCKS = {
    "sec,nanosec": ((1_700_000_000 + STEPS // 100, STEPS % 100 * 10**7), 100),
    "Time": ((202403041000 + STEPS // 60 * 100 + STEPS % 60,), 1 / 60),
    "Date,Time": ((45355 + 0 * STEPS, 0.5 + STEPS / 86400), 1),
    "time": ((739315.5 + STEPS / 8640,), 0.1),
    "Sample rate: 100 Hz\nt": ((STEPS // 10 / 10 + STEPS % 10 * 2e-4,), 100),
    "Update Rate: 100.0Hz\nPacketCounter,SampleTimeFine": ((STEPS + 7, 5000 + 100 * STEPS), 100),
}


@pytest.mark.parametrize("header", CLOCKS)
def test_devices_clocks_give_their_rates(tmp_path, header):
    columns, rate = CLOCKS[header]
    found = wb.read(saved(tmp_path, *columns, *X, header=f"{header},X,Y\n"))
    assert (found.rate, found.gaps, found.channels) == (pytest.approx(rate, 1e-3), (), ("X", "Y"))


def test_sensors_by_turns_are_refused_and_a_guessed_counter_is_named(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="several sensors by turns"):
        wb.read(saved(tmp_path, STEPS / 300, STEPS % 3, X[0], header="time,sensor_id,value\n"))
    assert wb.read(saved(tmp_path, X[0], STEPS)).left_out == ("column 2",)
    assert len(wb.read(saved(tmp_path, STEPS / 100, X[0], STEPS)).channels) == 2


@pytest.mark.parametrize("date", ["%Y%m%d", "%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize("time", ["%H%M", "%H%M%S"])
@pytest.mark.parametrize("step", [60, 600, 3600])
@pytest.mark.parametrize("first", ["2026-03-13 22:00", "2026-03-13 00:00"])
def test_a_date_beside_a_time_in_digits_is_one_clock(tmp_path, date, time, step, first):
    stamps = pd.date_range(first, periods=1500, freq=f"{step}s")
    table = pd.DataFrame({"Date": stamps.strftime(date), "Time": stamps.strftime(time)})
    table.assign(x=np.resize(X[0], 1500)).to_csv(tmp_path / "log.csv", index=False)
    found = wb.read(tmp_path / "log.csv")
    assert (found.rate, found.gaps, found.start) == (pytest.approx(1 / step), (), stamps[0])


@pytest.mark.parametrize(
    "times",
    [100 + 100 * np.arange(20), 100 + 50 * np.arange(45), 100 + np.arange(60), np.arange(300)],
)
def test_elapsed_time_beside_a_date_is_no_time_of_day(tmp_path, times):
    table = pd.DataFrame({"Date": "2026-03-13", "Time": times, "x": X[0, : len(times)]})
    table.to_csv(tmp_path / "log.csv", index=False)
    assert wb.read(tmp_path / "log.csv").rate == pytest.approx(1 / (times[1] - times[0]))


@pytest.mark.parametrize(
    ("header", "channels"),
    [
        ("Gain,2\n", ("channel 1", "channel 2")),
        ("Gain,2,2\nOffset,0,0\n", ("channel 1", "channel 2")),
        ("time,X,Y\nGain,2,5\n", ("X", "Y")),
        ("time,1,2\n", ("1", "2")),
    ],
)
def test_a_key_with_a_small_number_is_no_header(tmp_path, header, channels):
    found = wb.read(saved(tmp_path, STEPS / 1000, *X, header=header))
    assert (found.rate, found.channels) == (pytest.approx(1000), channels)


@given(st.integers(0, 9999), st.sampled_from([1, 2, 10, 25, 100, 500]), st.integers(5, 300))
def test_evenly_rising_numbers_are_no_clock(tmp_path_factory, first, step, count):
    times = first + step * np.arange(count)
    path = saved(tmp_path_factory.mktemp("even"), times, X[0, :count], header="Time,x\n")
    assert wb.read(path).rate == pytest.approx(1 / step)


@given(st.integers(3600, 86_399), st.sampled_from([1, 5, 30, 60, 600]), st.integers(70, 300))
def test_a_clock_in_digits_gives_its_step(tmp_path_factory, first, step, count):
    stamps = pd.to_datetime(first // step * step + step * np.arange(count), unit="s")
    times = stamps.strftime("%H%M%S").astype(int)
    found = wb.read(saved(tmp_path_factory.mktemp("clock"), times, X[0, :count], header="Time,x\n"))
    assert (found.rate, found.gaps) == (pytest.approx(1 / step), ())


def test_coarse_seconds_that_repeat_are_no_clock(tmp_path):
    found = wb.read(saved(tmp_path, STEPS // 20 * 2, X[0], header="Time,x\n"))
    assert found.rate == pytest.approx(10, rel=0.05)
