"""One contract for every reader, on files that each format's own library writes."""

import csv
import errno
import re
import struct
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import workbench as wb

RATE = 500
TIMES = np.arange(400) / RATE
SAMPLES = np.round([0.8 * np.sin(300 * TIMES + 1), 0.3 * np.cos(70 * TIMES)], 4)
NAMED = dict(zip(("Ia", "Ib"), SAMPLES, strict=True))
FRAME = pd.DataFrame({"time": TIMES} | {f"{name} [A]": x for name, x in NAMED.items()})


def write_csv(path):
    FRAME.to_csv(path, index=False)


def write_xlsx(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Test": ["motor 3"], "Load": [75]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)


def write_lvm(path):
    head = "LabVIEW Measurement\t\nY_Unit_Label\tA\tA\nDelta_X\t0.002\t0.002\n***End_of_Header***\n"
    rows = "".join(f"\t{a}\t{b}\n" for a, b in SAMPLES.T)
    path.write_text(f"{head}X_Value\tIa\tIb\tComment\n{rows}")


def write_tdms(path):
    from nptdms import ChannelObject, TdmsWriter

    said = {"wf_increment": 1 / RATE, "unit_string": "A"}
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("fast", name, x, said) for name, x in NAMED.items()])


def write_mat5(path):
    from scipy.io import savemat

    savemat(path, {"take": NAMED | {"Fs": RATE, "units": "A"}}, do_compression=True)


def write_mat73(path):
    from hdf5storage import savemat

    savemat(
        str(path), {"take": NAMED | {"Fs": float(RATE), "units": "A"}}, store_python_metadata=False
    )


def write_wav(path):
    import soundfile

    soundfile.write(path, SAMPLES.T, RATE, subtype="PCM_24")


def write_npz(path):
    np.savez_compressed(path, **NAMED, fs=RATE, units="A")


def write_timetable(path):
    from matio import save_to_mat

    table = FRAME.drop(columns="time").set_index(pd.to_timedelta(TIMES, "s").rename("Time"))
    when = np.array([["2024-03-14"]], "datetime64[ms]")
    save_to_mat(path, {"take": table, "when": when}, version="v7")


def write_uff(path):
    import pyuff

    shared = {"type": 58, "func_type": 1, "rsp_node": 1, "rsp_dir": 1, "ref_node": 0, "ref_dir": 0}
    shared |= {"x": TIMES, "abscissa_spacing": 1, "ordinate_axis_units_lab": "A", "binary": 0}
    shared |= {
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 1,
        "orddenom_spec_data_type": 0,
    }
    sets = [shared | {"rsp_ent_name": name, "data": x} for name, x in NAMED.items()]
    pyuff.UFF(str(path)).write_sets(sets, mode="add")


def write_mdf(path):
    from asammdf import MDF, Signal

    with MDF(version="4.10") as file:
        file.append([Signal(x, TIMES, name=name, unit="A") for name, x in NAMED.items()])
        file.save(path, compression=2)


def write_comtrade(path):
    channels = [
        f"{at},{name},,,A,0.0001,0,0,-32767,32767,1,1,S" for at, name in enumerate(NAMED, 1)
    ]
    clock = ["14/03/2024,10:00:00.000000"] * 2
    lines = ["Mill,1,1999", "2,2A,0D", *channels, "50", "1", f"{RATE},400", *clock, "ASCII", "1"]
    path.with_suffix(".cfg").write_text("\n".join(lines) + "\n")
    table = np.c_[np.arange(400) + 1, 1e6 * TIMES, 1e4 * SAMPLES.T]
    np.savetxt(path, table.round(), fmt="%d", delimiter=",")


# The file's name, its writer, its format, and whether it can hold names and units.
FILES = {
    "take.csv": (write_csv, "csv", True),
    "take.csv.gz": (write_csv, "csv", True),
    "take.xlsx": (write_xlsx, "xlsx", True),
    "take.lvm": (write_lvm, "lvm", True),
    "take.tdms": (write_tdms, "tdms", True),
    "take.mat": (write_mat5, "mat5", True),
    "large.mat": (write_mat73, "mat73", True),
    "take.wav": (write_wav, "wav", False),
    "take.flac": (write_wav, "flac", False),
    "take.npz": (write_npz, "npz", True),
    "timetable.mat": (write_timetable, "mat5", True),
    "take.csv.zip": (write_csv, "csv", True),
    "take.uff": (write_uff, "uff58", True),
    "take.mf4": (write_mdf, "mdf4", True),
    "take.dat": (write_comtrade, "comtrade", True),
    "take.parquet": (FRAME.to_parquet, "parquet", True),
}


@pytest.fixture(params=FILES)
def saved(request, tmp_path):
    path = tmp_path / request.param
    FILES[path.name][0](path)
    return path


def check_contract(path):
    """Read a file, and check what every reader promises."""
    before = sorted(path.parent.iterdir())
    recording = wb.read(path)
    assert sorted(path.parent.iterdir()) == before
    assert recording.origin == str(path)
    assert recording.samples.dtype == float
    assert not recording.samples.flags.writeable
    assert len(set(recording.channels)) == len(recording.units) == len(recording.samples)
    assert all(name and name == name.strip() for name in recording.channels)
    assert recording.gaps == ()
    if recording.rate:
        assert wb.read(path, recording.rate).rate == recording.rate
        assert recording.rate_from
        if recording.format.startswith(("mat", "npz")) and recording.rate_from.endswith(
            "in the file"
        ):
            assert "in place of" in wb.read(path, 2 * recording.rate).notes[0]
        else:
            with pytest.raises(wb.WorkbenchError, match="its own time base"):
                wb.read(path, 2 * recording.rate)
    else:
        assert wb.read(path, 12_000).rate == 12_000
    return recording


def test_generated_file(saved):
    _, format, labelled = FILES[saved.name]
    recording = check_contract(saved)
    assert (recording.format, recording.rate) == (format, RATE)
    np.testing.assert_allclose(recording.samples, SAMPLES, atol=1e-6)
    if labelled:
        assert (recording.channels, recording.units) == (("Ia", "Ib"), ("A", "A"))


def test_instruments_own_files(measured):
    folder = measured / "instruments"
    with (folder / "index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert rows
    for row in rows:
        recording = check_contract(folder / row["file"])
        first = recording.samples[0]
        texts = (recording.format, recording.channels[0], recording.units[0])
        assert texts == (row["format"], row["first_channel"], row["first_channel_unit"])
        numbers = [
            *recording.samples.shape,
            recording.rate or 0,
            first[0],
            np.mean(first**2) ** 0.5,
        ]
        names = ["channels", "samples", "rate_hz", "first_value", "first_channel_rms"]
        assert numbers == pytest.approx([float(row[name] or 0) for name in names], rel=1e-6), row


def test_files_with_a_trap(measured, capfd):
    folder = measured / "instruments" / "more"
    with (folder / "index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert rows
    for row in rows:
        if row["file"] in ("rs_peak_detect.csv", "tdms_rate_changes.tdms"):
            with pytest.raises(wb.WorkbenchError, match=r"peak detection|changes its rate"):
                wb.read(folder / row["file"])
            continue
        recording = wb.read(folder / row["file"])
        rate, samples = (row[key].replace("none", "0").split()[0] for key in ("rate_hz", "samples"))
        assert (recording.rate or 0, len(recording)) == (pytest.approx(float(rate)), int(samples))
        pairs = zip(recording.channels, recording.units, strict=True)
        found = [f"{name} [{unit}]".removesuffix(" []") for name, unit in pairs]
        if "own format" in row["trait"]:
            found = [f"{len(found)} [{recording.units[0]}]"]
        if row["file"] == "rigol_ds1054z.wfm":  # Its volts are not those of the scope's own CSV.
            assert (found, "calibration" in recording.notes[0]) == (["4 []"], True)
            continue
        assert found == re.sub(r" \(.*?\)", "", row["channels"]).split("; "), row
        cut = "cut" in row["file"] or "was cut" in row["channels"]
        assert any("cut short" in note for note in recording.notes) == cut, row
    assert not capfd.readouterr().err


@pytest.mark.parametrize("damage", ["empty", "cut off", "noise", "prose"])
def test_damaged_file_gives_its_whole_part_or_is_refused_by_name(saved, damage):
    data = saved.read_bytes()
    half = len(data) * 3 // 5
    if damage == "cut off" and (found := re.compile(rb"\n\t?[\d.]+").search(data, half)):
        half = found.end() if saved.suffix in (".csv", ".lvm") else half
    contents = {"empty": b"", "cut off": data[:half], "prose": b"Dear Ann,\nsee you soon.\n"}
    saved.write_bytes(contents.get(damage, np.random.default_rng(0).bytes(3000)))
    if damage == "cut off" and saved.suffix in (".csv", ".lvm", ".tdms", ".wav", ".dat"):
        recording = wb.read(saved)
        assert 0 < len(recording) < len(TIMES) and "cut short" in recording.notes[0]
        np.testing.assert_allclose(recording.samples, SAMPLES[:, : len(recording)], atol=1e-6)
        return
    with pytest.raises(wb.WorkbenchError, match=f"{saved.name} .+; .+"):
        wb.read(saved)


def test_contents_outrank_the_suffix(tmp_path):
    write_wav(tmp_path / "take.wav")
    assert wb.read((tmp_path / "take.wav").rename(tmp_path / "take.csv")).format == "wav"


@pytest.mark.parametrize("source", ["nowhere.csv", ".", 3, {"a": 1}, np.zeros((3, 3, 3)), ["a"]])
def test_what_is_no_recording_is_refused(source):
    with pytest.raises(wb.WorkbenchError, match="; "):
        wb.read(source)


@pytest.mark.parametrize("array", [SAMPLES, SAMPLES.T, SAMPLES.tolist()])
def test_array_in_either_direction(array):
    recording = wb.read(array, RATE)
    assert (recording.rate, recording.channels) == (RATE, ("channel 1", "channel 2"))
    np.testing.assert_array_equal(recording.samples, SAMPLES)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.assign(label="healthy"),
        FRAME.set_index("time"),
        FRAME.drop(columns="time").set_index(pd.to_timedelta(TIMES, "s")),
        FRAME.assign(time=pd.date_range("2024-03-14", periods=400, freq="2ms", tz="CET")),
        FRAME.assign(time=pd.date_range("2024-03-14", periods=400, freq="2ms")).astype(str),
        FRAME.set_index("time")["Ia [A]"],
    ],
)
def test_pandas_object(frame):
    recording = wb.read(frame)
    assert (recording.rate, recording.channels[0], recording.units[0]) == (RATE, "Ia", "A")
    np.testing.assert_array_equal(recording.samples[0], SAMPLES[0])


def test_both_matlab_versions_give_a_matrix_the_same_way(tmp_path):
    import hdf5storage
    from scipy.io import savemat

    savemat(tmp_path / "old.mat", {"x": SAMPLES[:, :2]})
    hdf5storage.savemat(str(tmp_path / "new.mat"), {"x": SAMPLES[:, :2]})
    for name in ("old.mat", "new.mat"):
        np.testing.assert_array_equal(wb.read(tmp_path / name).samples, SAMPLES[:, :2].T)


def test_matlab_matrix_with_a_time_column(tmp_path):
    from scipy.io import savemat

    savemat(tmp_path / "take.mat", {"data": FRAME.to_numpy()})
    recording = wb.read(tmp_path / "take.mat")
    assert (recording.rate, recording.samples.tolist()) == (RATE, SAMPLES.tolist())


def test_channels_at_another_rate_are_named_and_can_be_chosen(tmp_path):
    from nptdms import ChannelObject, TdmsWriter

    write_tdms(path := tmp_path / "take.tdms")
    with TdmsWriter(path, mode="a") as writer:
        writer.write_segment([ChannelObject("slow", "rpm", np.ones(8), {"wf_increment": 0.1})])
    assert wb.read(path).left_out == ("rpm",)
    slow = wb.Dataset.open(path, channels={"speed": "rpm"})[0].load()
    assert (slow.rate, slow.left_out) == (10, ("Ia", "Ib"))


def test_declared_size_is_refused_before_unpacking(tmp_path):
    import h5py

    with h5py.File(path := tmp_path / "huge.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", (10**10,), float, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    with pytest.raises(wb.WorkbenchError, match="limit"):
        wb.read(path)


def test_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "take.npy", np.array([{}, {}], dtype=object))
    with pytest.raises(wb.WorkbenchError, match=r"take\.npy"):
        wb.read(tmp_path / "take.npy")


def test_every_sheet_is_read_or_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "take.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Before", index=False)
        FRAME[:100].to_excel(book, sheet_name="After", index=False)
    recording = wb.read(path)
    assert (len(recording), recording.left_out) == (400, ("After/Ia", "After/Ib"))
    assert "After/Ia" in wb.diagnose("rotor-bars", path).table["reason"][0]
    after = wb.Dataset.open(path, channels={"current": "After/Ia"})[0].load()
    assert (len(after), after.channels) == (100, ("After/Ia", "Ib"))


def test_a_blank_row_is_no_operating_point(tmp_path):
    points = pd.DataFrame({"speed": [900, None, 1200], "current": [2.5, None, 3]})
    points.to_excel(tmp_path / "log.xlsx", index=False)
    assert wb.read(tmp_path / "log.xlsx").samples.tolist() == [[900, 1200], [2.5, 3]]


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize(
    ("variables", "rate"),
    [
        ({"rig": {"rate": 25.0, "x": SAMPLES[0], "sr": 500.0}}, 500),
        ({"a": {"fs": 9.0, "y": np.ones(5)}, "b": {"fs": 500.0, "x": SAMPLES[0]}}, 500),
        ({"a": {"fs": 9.0, "y": np.ones(5)}, "b": {"x": SAMPLES[0]}}, None),
        ({"fs_y": 9.0, "y": np.ones(5), "fs": 3.0, "xFs": 500.0, "x": SAMPLES[0]}, 500),
        ({"info": {"SampleRate": 500.0}, "x": SAMPLES[0]}, 500),
        ({"fs": 500.0, "sr": 25.0, "x": SAMPLES[0]}, None),
    ],
)
def test_a_vector_takes_the_rate_that_is_meant_for_it(tmp_path, version, variables, rate):
    import hdf5storage

    others = {"spectrum": np.fft.fft(SAMPLES[0])}
    options = {"format": version[1:], "store_python_metadata": False}
    hdf5storage.savemat(str(path := tmp_path / "take.mat"), variables | others, **options)
    recording = wb.read(path)
    assert (recording.rate, recording.channels) == (rate, ("x",))
    assert "spectrum" in recording.left_out
    assert wb.read(path, 12_000).rate == 12_000


def test_tdms_bursts_keep_their_own_starts(tmp_path):
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(path := tmp_path / "take.tdms") as writer:
        for after in (0, 0, 1600, 60_000):
            start = np.datetime64("2024-03-14T10:00") + np.timedelta64(after, "ms")
            said = {"wf_increment": 1 / RATE, "wf_start_time": start, "Unit_String": "A"}
            writer.write_segment([ChannelObject("take", "Ia", SAMPLES[0], said)])
    recording = wb.read(path)
    assert (recording.units, recording.start.minute) == (("A",), 0)
    assert recording.gaps == ((1200, pytest.approx(57.6)),)


def test_zeros_after_a_power_cut_lose_nothing(tmp_path):
    write_tdms(path := tmp_path / "take.tdms")
    path.write_bytes(path.read_bytes() + bytes(512))
    np.testing.assert_array_equal(wb.read(path).samples, SAMPLES)


@pytest.mark.parametrize("lost", [0, 1, 30])
def test_mdf_that_was_never_closed(tmp_path, capfd, lost):
    from asammdf import MDF

    write_mdf(tmp_path / "packed.mf4")
    with MDF(tmp_path / "packed.mf4") as file:
        file.save(path := tmp_path / "take.mf4")
    data = bytearray(path.read_bytes())
    # A logger writes its samples last, and the counts only as it closes the file.
    struct.pack_into("<Q", data, data.index(b"##DG") + 40, len(data))
    struct.pack_into("<Q", data, data.index(b"##CG") + 80, 0)
    data[:8], data[60] = b"UnFinMF ", 5
    data += b"##DT" + struct.pack("<4xQQ", 24, 0) + FRAME.to_numpy().tobytes()
    path.write_bytes(data[: len(data) - lost])
    recording = wb.read(path)
    np.testing.assert_array_equal(recording.samples, SAMPLES[:, : (9600 - lost) // 24])
    assert not capfd.readouterr().err


def test_invalid_mdf_samples_are_missing(tmp_path):
    from asammdf import MDF, Signal

    invalid = np.arange(400) % 7 == 3
    with MDF(version="4.10") as file:
        file.append([Signal(SAMPLES[0], TIMES, name="Ia", invalidation_bits=invalid)])
        file.save(tmp_path / "take.mf4")
    recording = wb.read(tmp_path / "take.mf4")
    np.testing.assert_array_equal(recording.samples[0], np.where(invalid, np.nan, SAMPLES[0]))


def write_isf(path, x_unit="s", form="Y"):
    head = (
        f":WFMPRE:BYT_NR 2;BIT_NR 16;ENCDG BIN;BN_FMT RI;BYT_OR MSB;NR_PT 400;PT_FMT {form};"
        f'XUNIT "{x_unit}";XINCR 2.0E-3;XZERO 0;PT_OFF 0;YUNIT "A";YMULT 1.0E-4;YOFF 0;YZERO 0;'
    )
    codes = (1e4 * SAMPLES[0]).round().astype(">i2").tobytes()
    path.write_bytes(f"{head}:CURVE #3800".encode() + codes)
    return path


def write_trc(path, x_unit="S", segments=1):
    """LeCroy's template 2.3, with each field at its offset."""
    head = bytearray(346)
    fields = [(0, "8s", b"WAVEDESC"), (16, "10s", b"LECROY_2_3"), (32, "h", 1), (34, "h", 1)]
    fields += [(36, "i", 346), (60, "i", 800), (116, "i", 400), (128, "i", 399), (136, "i", 1)]
    fields += [(144, "i", segments), (156, "f", 1e-4), (176, "f", 1 / RATE), (196, "s", b"A")]
    for offset, form, value in [*fields, (244, "2s", x_unit.encode()), (328, "f", 1)]:
        struct.pack_into(f"<{form}", head, offset, value)
    path.write_bytes(b"#9000001146" + head + (1e4 * SAMPLES[0]).round().astype("<i2").tobytes())
    return path


@pytest.mark.parametrize(("name", "write"), [("take.isf", write_isf), ("take.trc", write_trc)])
def test_oscilloscopes_own_file(tmp_path, name, write):
    recording = check_contract(write(tmp_path / name))
    assert (recording.rate, recording.units) == (RATE, ("A",))
    np.testing.assert_allclose(recording.samples[0], SAMPLES[0], atol=1e-6)
    with pytest.raises(wb.WorkbenchError, match="spectrum"):
        wb.read(write(tmp_path / name, x_unit="Hz"))


def test_envelopes_and_sequences_are_not_taken_for_one_sweep(tmp_path):
    assert wb.read(write_isf(tmp_path / "take.isf", form="ENV")).rate == RATE / 2
    with pytest.raises(wb.WorkbenchError, match="sequence"):
        wb.read(write_trc(tmp_path / "take.trc", segments=4))


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_a_fault_of_the_computer_is_no_damage(tmp_path, monkeypatch, error):
    np.save(tmp_path / "take.npy", SAMPLES)
    monkeypatch.setattr(np, "load", Mock(side_effect=error))
    with pytest.raises(wb.WorkbenchError, match=r"more memory|on this computer"):
        wb.read(tmp_path / "take.npy")
