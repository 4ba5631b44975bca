"""The general reader, on layouts modelled on what instruments and spreadsheets write."""

# ruff: noqa: E501
import gzip
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.io import _kernel, _rows, _text

START = datetime(2024, 3, 14, 23, 59, 59, 950000)


def wave(count):
    return np.round(2 * np.sin(0.37 * np.arange(count) + 0.4), 4)


def rows(pattern, count):
    """Fill a pattern for each sample at 1 kHz: number i, seconds t, moment c, values a and b."""
    return "".join(
        pattern.format(i=i, t=i / 1000, a=a, b=a + 5, c=START + timedelta(milliseconds=i)) + "\n"
        for i, a in enumerate(wave(count))
    )


@pytest.fixture
def read(tmp_path):
    def read(content, rate=None, encoding="utf-8"):
        path = tmp_path / "take.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return wb.read(path, rate)

    return read


# Each has a head, a row, and the rate, names and units that it should give.
LAYOUTS = {
    "picoscope": ("Time,Channel A,Channel B\n(ms),(V),(mV)\n\n", "{i}.000,{a},{b}", 1000, "Channel A|Channel B", "V|mV"),
    "lecroy": ("LECROYHDO,301,Waveform\nSegments,1,SegmentSize,502\nSegment,TrigTime,TimeSinceSegment1\n#1,28-Dec-2020 13:34:10,0\nTime,Ampl\n", "{t},{a}", 1000, "Ampl", ""),
    "siglent": ("Record Length,Analog:1400\nSample Interval,CH1:0.001\nVertical Units,CH1:V,CH2:A\nVertical Scale,CH1:0.5,CH2:1\nSource,CH1,CH2\nSecond,Value,Value\n", "{t:.6f},{a},{b}", 1000, "CH1|CH2", "V|A"),
    "siglent, old": ("Record Length,Analog:14000\nSample Rate,100000000.0\nHorizontal Scale, 0.00001\nSecond,Volt\n", "{t:.9f},{a}", 1000, "Volt", "Volt"),
    "yokogawa": ('"Header Size",9\n"Model Name","DLM"\n"TraceName","CH1 ","CH2 "\n"BlockSize",1250,1250\n"VUnit","V ","A "\n"SampleRate",1000.0,1000.0\n"HResolution",1.0E-03,1.0E-03\n"HUnit","s","s"\n"HOffset",-5.0E-01,-5.0E-01\n', ",{a:.4E},{b:.4E}", 1000, "CH1|CH2", "V|A"),
    "hioki": ('"File name","A.CSV","V 1.2"\n"Title comment",""\n"Trigger Time","\'24-03-14 10:00:00"\n"CH","U1-1","U1-2"\n"Mode","Voltage","Voltage"\n"Range","10V","10V"\n"Ratio",1.0E+00,1.0E+00\n"Time","U1-1[V]","U1-2[V]","Event",\n', "{t:.9E}, {a:+.5E}, {b:+.5E},0,", 1000, "U1-1|U1-2", "V|V"),
    "dewesoft": ("Data info\nFile name: C:\\data\\a.dxd\nStart time: 3/14/2024 10:00:00.120\nNumber of channels: 2\nSample rate: 1000\nStore type: always fast\n\nEvents\nEvent Type\tEvent\tTime\tComment\n1\tstoring started\t0\t\n2\tstoring stopped\t12.5\t\n\nData1\nTime (s)\tAI 1 (m/s2)\tAI 2 (A)\n", "{t}\t{a}\t{b}", 1000, "AI 1|AI 2", "m/s2|A"),
    "campbell": ('"TOA5","Mill","CR1000","1","Std","CPU:a.CR1","9","Fast"\n"TIMESTAMP","RECORD","I_Avg","T(1)"\n"TS","RN","A","Deg C"\n"","","Avg","Avg"\n', '"{c}",{i},{a},{b}', 1000, "I_Avg|T(1)", "A|Deg C"),
    "graphtec": ('Vendor,"GRAPHTEC"\nSampling interval,1ms\nData\nNumber,Date&Time,ms,CH1,CH2,Alarm1\nNO.,Time,ms,V,degC,A1234\n', "{i},2024/03/14 10:00:00,{i},{a:+},{b:+},LLLL", 1000, "CH1|CH2", "V|degC"),
    "catman": ("catman file\nChannels: 2\n\nTime 1 - default sample rate\tForce\tTorque\ns\tkN\tNm\n04.03.24\t04.03.24\t04.03.24\nModule\tMX840\tMX840\n\n", "{t}\t{a}\t{b}", 1000, "Force|Torque", "kN|Nm"),
    "labview waveform": ("waveform\t[0]\nt0\t3/14/2024 23:59:59.95\ndelta t\t0.001000\n\ntime\tY\n", "{c:%m/%d/%Y  %H:%M:%S.%f}\t{a}", 1000, "Y", ""),
    "pandas durations": ("time,Ia\n", "0 days 00:00:00.{i:03},{a}", 1000, "Ia", ""),
    "time in samples": ("Time (samples),Ia\n", "{i},{a}", None, "Ia", ""),
    "saleae": ("Time [s], Channel 0, Channel 1\n", "{t:.15f}, {a}, {b}", 1000, "Channel 0|Channel 1", "|"),
    "audacity": ("C:\\a.txt   1 channel (mono)\nSample Rate: 1000 Hz. Sample values on linear scale.\nLength processed: 100 samples 0.1 seconds.\nDC offset: -0.00015 linear, -76.75 dB.\n\n", "{a:.5f}", 1000, "channel 1", ""),
    "rigol, new": ("CH1V,CH2V,t0 =-6.0e-03, tInc = 1.0e-03,\n", "{a},{b},,", 1000, "CH1V|CH2V", "|"),
    "rohde": ("in s,C1 in V,C2 in A\n", "{t:.5E},{a},{b}", 1000, "C1|C2", "V|A"),
    "digilent": ("#Digilent WaveForms\n#Sample rate: 1000Hz\n#Channel 1: Range: 500 mV/div\n\nTime (s),Channel 1 (V)\n", "{t},{a}", 1000, "Channel 1", "V"),
    "tektronix tds": ("Record Length,2.5e+03,,-0.002,0.7788,\nSample Interval,1.0e-03,,-0.001,0.7788,\n", ",,,{t:.9f},   {a},", 1000, "channel 1", ""),
    "date and time apart": ("Date;Time;Ia [A];State\n", "{c:%d.%m.%Y};{c:%H:%M:%S.%f};{a};RUN", 1000, "Ia", "A"),
    "twelve-hour clock": ("Stamp,Ia\n", "{c:%m/%d/%Y %I:%M:%S.%f %p},{a}", 1000, "Ia", ""),
    "time of day": ("Uhrzeit\tIa\n", "{c:%H:%M:%S,%f}\t{a}", 1000, "Ia", ""),
    "clock between spaces": ("date time Ia Ib\n", "{c:%Y-%m-%d %H:%M:%S.%f} {a} {b}", 1000, "Ia|Ib", "|"),
    "unix milliseconds": ("timestamp,Ia\n", "1710000000{i:03},{a}", 1000, "Ia", ""),
    "unit in the name": ("time_us,Ia\n", "{i}000,{a}", 1000, "Ia", ""),
    "arduino": ("millis,Ia\n", "{i},{a}", 1000, "Ia", ""),
    "time last": ("Ia,t\n", "{a},{t}", 1000, "Ia", ""),
    "pandas index": (",Ia,Ib\n", "{i},{a},{b}", None, "Ia|Ib", "|"),
    "pandas, no names": ("0,1\n", "{a},{b}", None, "0|1", "|"),
    "r": ('"Ia" "Ib"\n', '"{i}" {a} {b}', None, "Ia|Ib", "|"),
    "numpy": ("# fs = 1 kHz\n# Ia Ib\n", "{a:.18e} {b:.18e}", 1000, "Ia|Ib", "|"),
    "aligned": ("Time (s)    Phase current (A)   Shaft speed (rpm)\n", "  {t:8.4f}  {a:12.4f}  {b:12.4f}", 1000, "Phase current|Shaft speed", "A|rpm"),
    "bars": ("time|Ia\n", "{t}|{a}", 1000, "Ia", ""),
    "bare": ("", "{a}", None, "channel 1", ""),
    "bare, with time": ("", "{t} {a} {b}", 1000, "channel 1|channel 2", "|"),
    "bare, with a counter": ("", "{i},{a}", None, "channel 1", ""),
    "numbered channels": ("Time,1,2\n", "{t},{a},{b}", 1000, "1|2", "|"),
    "drive table": ("Motor,750 W\nFeed rate,3 mm/s\n\nrun,I_rms [A],T,label,status\n", "a{i},{a},{b},healthy,7", None, "I_rms|T", "A|"),
    "units in cells": ("current,speed\n", "{a} A,{b} rpm", None, "current|speed", "A|rpm"),
    "a time before each channel": ("Name;Demo;\n\nName;Ia;Name;n\nSampleTime[ms];1;SampleTime[ms];1\nUnit;A;Unit;rpm\nUnit Offset;0;Unit Offset;0\n\n", "{i};{a};{i};{b}", 1000, "Ia|n", "A|rpm"),
    "one channel under its settings": ("Name;Ia\nSampleTime[ms];1\nUnit;A\nUnit Offset;0\n\n", "{i};{a}", 1000, "Ia", "A"),
    "bare pairs": ("", "{i},{a},{i},{b}", None, "channel 1|channel 2", "|"),
    "blocks of two widths": ("Channel,CH6,,Channel,M1\nVertical Units,V,,Vertical Units,A\n\nTIME,D1,D0,,TIME,M1\n", "{t},{a},{b},,{t},{a}", 1000, "D1|D0|M1", "V|V|A"),
    "lowest and highest": ("Ch\tIa\tIa\nUnit\tA\tA\nKind\tMin\tMax\nSampling Data\n", "{c}\t{a}\t{b}", 1000, "Ia Min|Ia Max", "A|A"),
    "wide brackets": ("時間（ms）,電流（A）\n", "{i},{a}", 1000, "電流", "A"),
    "cyrillic units": ("Время, мс;Ток, А\n", "{i};{a}", 1000, "Ток", "А"),
    "unknown unit of time": ("Time [ticks],Ia\n", "{t},{a}", None, "Ia", ""),
    "a gps clock beside the logger's": ("ms_today;Ia;gnss_posTime;gnss_alt\n", "3600{i:04};{a};{t:.2f};{b}", 1000, "Ia|gnss_alt", "|"),
    "remarks first": ("note,time,Ia\n", ",{t},{a}", 1000, "Ia", ""),
    "labview comments": ("LabVIEW Measurement\t\nX_Dimension\tTime\tTime\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t0.001\t0.001\t\n***End_of_Header***\nX_Value\tIa\tIb\tComment\n", "{t}\t{a}\t{b}\tNO LINK", 1000, "Ia|Ib", "|"),
    "unit in words": ("Time in milliseconds,Ia\n", "{i},{a}", 1000, "Ia", ""),
    "unit in other marks": ("Время_мс,Ia\n", "{i},{a}", 1000, "Ia", ""),
    "unit with a size": ("Time (100us),Ia\n", "{i}0,{a}", 1000, "Ia", ""),
    "remarks under any name": ("Bemerkung;Ia;n\n", ";{a};{b}", None, "Ia|n", "|"),
    "symbols for names": ("I,V\n", "{a},{b}", None, "I|V", "|"),
}  # fmt: skip


@pytest.mark.parametrize("count", [6, 120])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(read, layout, count):
    head, row, rate, names, units = LAYOUTS[layout]
    recording = read(head + rows(row, count))
    assert (recording.rate, recording.gaps) == (rate, ())
    assert ("|".join(recording.channels), "|".join(recording.units)) == (names, units)
    assert len(recording) == count + 2 * (layout == "tektronix tds")
    np.testing.assert_allclose(recording.samples[0, -count:], wave(count))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("count", [9, 12_000])
def test_european_spreadsheet(read, encoding, newline, count):
    table = "sep=;\nZeit [s];Température [°C]\n" + rows("{t};{a}", count).replace(".", ",") + ";\n"
    recording = read(table.replace("\n", newline), encoding=encoding)
    assert (recording.rate, recording.channels, recording.units) == (
        1000,
        ("Température",),
        ("°C",),
    )
    np.testing.assert_array_equal(recording.samples[0], wave(count))


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("Strom\n1,25\n2,5\n3\n", [[1.25, 2.5, 3]]),
        ("-0,25\n1,5\n", [[-0.25, 1.5]]),
        ("a,b\n1,25\n2,5\n", [[1, 2], [25, 5]]),
        ('a,b\n"1,450",0.5\n980,0.25\n', [[1450, 980], [0.5, 0.25]]),
        ("a;b\n1.450;0,5\n1\xa0200,5;−2\n", [[1450, 1200.5], [0.5, -2]]),
        ("a,b\n1,2\n,4\n\n5,#N/A\n7\n8,9\n", [[1, np.nan, 5, 7, 8], [2, 4, np.nan, np.nan, 9]]),
        ("a,b\n1.5,2\n# a remark\n3,4\nTotal,6\nExported by Ann\n", [[1.5, 3], [2, 4]]),
        ("run,a\nx,1.5\ny,3\nTotal,4.5\n", [[1.5, 3]]),
        ("a,b\n#DIV/0!,2\n3,4\n", [[np.nan, 3], [2, 4]]),
        ("Ia\nn/a\n1.5\n2\nNaN\n", [[np.nan, 1.5, 2, np.nan]]),
        ("time,Ia\n0,\n1,1.5\n2,2\n3,\n", [[1.5, 2]]),
        ("time,Ia\n0,nan\n1,1.5\n2,2\n3,nan\n", [[np.nan, 1.5, 2, np.nan]]),
        ("a,b\n1,2\n3,I/O Timeout\n,\n5,6\n", [[1, 3, 5], [2, np.nan, 6]]),
        ("a,status\n1.5,0\n2,0\n3,TRIP\n", [[1.5, 2, 3]]),
        ("run,a\n#1,1.5\nmax,3\n", [[1.5, 3]]),
        ("current,speed\n1.5,1200", [[1.5], [1200]]),
    ],
)
def test_values(read, table, values):
    np.testing.assert_array_equal(read(table).samples, values)


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ("t,Ia\n0,1\n1,2\n2,abc\n3,4\n", "'abc' on line 4, in column Ia"),
        ("t,Ia\n0,x1\n1,2\n2,3\n3,4\n", "'x1' on line 2, in column Ia"),
        ("Ia,Ib\n1,2\nx3,4\n5,6\n7,8\n", "'x3' on line 3"),
        ("Ia,Ib\nx1,2.5\n3,4\n5,6\n7,8\n", "'x1' on line 2"),
        ("Ia\nabout 1.5\n1\n2\n3\n", "'about' on line 2"),
        ("t,a,b\n0,1,x\n1,2,x\n2,3,4\n3,4,5\n4,5,6\n", "'x' on line 2"),
        ("Ia,Ib\n1,2\n3,4\n5,6\nx7,8\n", "'x7' on line 5"),
        ("Ia\n1\n2\nERROR\n3\n", "'ERROR' on line 4"),
        ("t,Ia\n0,1\n1,2\n2,3,4\n3,4\n", "3 cells on line 4"),
        ("1 2 3\n4 5 6\n7 9\n1 2 3\n", "2 cells on line 3"),
        ('a,b\n"1,450",3\n"1,500",4\n', "decimals or thousands"),
        ("time,Ia\n0,0,1,5\n0,1,1,75\n0,2,1,25\n", "semicolons"),
        ("time,Ia\n0,1\n1,2\n2,1\n0,1\n1,2\n", "restarts at sample 4"),
        ("fs,10\nIa\n1.5\n2.5\n3\nIa\n1\n2\n", "restarts at sample 4"),
        ("in s,C1\n" + rows("{t},{a}\n{t},{b}", 50), "peak detection"),
        ("Measured on 3 March at 50 Hz.\n", "no rows of numbers"),
        ('{"a": [1,2,3],\n"b": [4,5,6]}\n', "no rows of numbers"),
        ("time,Ia\n", "no rows of numbers"),
        ("time,state\n0,on\n1,off\n", "no column of measurements"),
        ("\n \n", "is empty"),
    ],
)
def test_fault_is_named(read, table, told):
    with pytest.raises(wb.WorkbenchError, match=f"take.csv .*{told}"):
        read(table)


@pytest.mark.parametrize("row", ["{t:.3f},{a:.4e},{b:.4e}", "{c:%Y-%m-%d %H:%M:%S.%f},{a},{b:.4f}"])
@pytest.mark.parametrize("padding", ["", "\0" * 100])
def test_a_line_that_was_cut_at_any_byte_is_left_out(read, row, padding):
    text = "time,Ia,Ib\n" + rows(row, 51)
    whole = read(text)
    for end in range(text.rindex("\n", 0, -1) + 2, len(text) - 1):
        recording = read(text[:end] + padding)
        assert recording.samples.tolist() == whole.samples[:, :50].tolist(), text[end - 20 : end]
        assert "cut short" in recording.notes[0]
    assert read(text[:-1]).notes == whole.notes == ()


@pytest.mark.parametrize("slow_first", [True, False])
def test_blocks_at_two_rates_are_kept_apart(tmp_path, slow_first):
    slow = [f"{10 * i};{a}" for i, a in enumerate(wave(40))] + [";"] * 160
    fast = [f"{2 * i};{a}" for i, a in enumerate(wave(200))]
    blocks = [["Name;n", "SampleTime[ms];10", *slow], ["Name;Ia", "SampleTime[ms];2", *fast]]
    lines = map(";".join, zip(*blocks[:: 1 if slow_first else -1], strict=True))
    (path := tmp_path / "take.csv").write_text("\n".join(lines) + "\n")
    first, other = wb.read(path), wb.read(path, holding=["n"])
    assert (first.rate, len(first), first.channels, first.left_out) == (500, 200, ("Ia",), ("n",))
    assert (other.rate, other.samples.tolist()) == (100, [wave(40).tolist()])


@pytest.mark.parametrize(
    ("encoding", "header", "name"),
    [
        ("cp932", "時間（ms）;電流（A）", "電流"),
        ("gbk", "时间(ms);电流(A)", "电流"),
        ("big5", "時間(ms);電流(A)", "電流"),
        ("cp1251", "Время, мс;Ток, А", "Ток"),
        ("cp1250", "Czas [ms];Prąd [A]", "Prąd"),
        ("cp1252", "t [ms];Vibración [m/s²]", "Vibración"),
    ],
)
def test_code_page(read, encoding, header, name):
    recording = read(f"{header}\n" + rows("{i};{a}", 50), encoding=encoding)
    assert (recording.rate, recording.channels) == (1000, (name,))


def test_the_users_encoding_decides(tmp_path):
    (path := tmp_path / "take.csv").write_text("Ρεύμα\n1\n2\n", encoding="cp1253")
    assert wb.Dataset.open(path, encoding="cp1253")[0].load().channels == ("Ρεύμα",)
    with pytest.raises(wb.WorkbenchError, match="such as cp1250"):
        wb.read(path, encoding="greek-ish")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("word", ["I/O Timeout", "Bad", "Störung"])
def test_historians_log_across_the_clock_change(read, order, word):
    moments = pd.date_range("2025-10-26 01:00", periods=24, freq="10min", tz="Europe/Berlin")
    lines = [f"{moment:%d.%m.%Y %H:%M};{at}.5;7" for at, moment in enumerate(moments)]
    lines[5] = lines[5].replace("5.5", word)
    recording = read("\n".join(["Timestamp;Current;Speed", *lines[::order], ""]))
    assert (recording.rate, recording.gaps) == (pytest.approx(1 / 600), ())
    assert recording.start == datetime(2025, 10, 26, 1)
    np.testing.assert_array_equal(recording.samples[0], np.r_[0:5, np.nan, 6:24] + 0.5)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Ia,time,n,time", "{a},{t},{b},{i}"),
        ("t1 [ms],Ia,t2 [s],n", "{i},{a},{i},{b}"),
        ("Ia Time,Ia,n Time,n", "{c},{a},2024-03-14 10:{i:02}:00,{b}"),
    ],
)
def test_a_channel_on_a_slower_clock_is_left_out(read, head, row):
    recording = read(f"{head}\n" + rows(row, 50))
    assert (recording.rate, recording.channels, recording.left_out) == (1000, ("Ia",), ("n",))


def test_numbers_in_a_remark_are_no_channels(read):
    text = "a\tb\tremark\n1.5\t2\t50 ℃, 48 µm, 57 m, no 48\n" + rows("{a}\t{b}\trun", 30)
    assert read(text).channels == ("a", "b")


def test_a_remark_in_the_first_row_loses_nothing(read):
    recording = read(
        "note,time,Ia\nstart" + rows(",{t},{a}", 60).replace("\n,0.03,", "\nstop,0.03,")
    )
    assert (len(recording), recording.channels, recording.notes) == (60, ("Ia",), ())


def test_a_column_of_text_is_named(read):
    recording = read("time,Ia,Ib,label\n" + rows("{t},{a},high,ok", 9))
    assert (recording.left_out, recording.notes) == (
        ("Ib",),
        ("Part of the file was not read: Ib.",),
    )


def test_the_users_rate_outranks_only_a_doubtful_statement(read):
    assert read("rate: 25\nsr: 1000\n" + rows("{a}", 9)).rate_from == "'sr 1000' in the file"
    recording = read("rate: 25\n" + rows("{a}", 9), 1000)
    assert (recording.rate, recording.rate_from) == (1000, "the user")
    assert "in place of 25 Hz" in recording.notes[0]
    with pytest.raises(wb.WorkbenchError, match=r"gives both .*--rate"):
        read("Sample rate: 10\nScan rate: 20\n" + rows("{a}", 9)).require_rate()
    with pytest.raises(wb.WorkbenchError, match="its own time base"):
        read("Sample rate: 25\n" + rows("{a}", 9), 1000)


def test_clock_gives_the_start(read):
    assert read("time,Ia\n" + rows("{c},{a}", 9)).start == START
    zoned = read("time,Ia\n" + rows("{c:%Y-%m-%dT%H:%M:%S.%f}+01:00,{a}", 9))
    assert zoned.start == START.replace(tzinfo=UTC) - timedelta(hours=1)
    assert read("time,Ia\n03/04/2024 10:00:00,1\n03/04/2024 10:00:01,2\n").start is None


@pytest.mark.parametrize("step", [1, 15, 60, 120, 900, 1800, 3600])
def test_spreadsheet_day_counts_are_dates(read, step):
    table = "".join(f"{45365.5 + i * step / 86400:.10f},{i % 3}\n" for i in range(50))
    recording = read("time,Ia\n" + table)
    assert (recording.rate, recording.start) == (pytest.approx(1 / step), datetime(2024, 3, 14, 12))


def test_given_rate_serves_only_where_the_file_agrees(read):
    assert read(rows("{a}", 9), 250).rate == 250
    assert read("time,Ia\n" + rows("{i},{a}", 9), 1000).rate == 1000
    with pytest.raises(wb.WorkbenchError, match="1000 Hz, but the rate given is 2000 Hz"):
        read("time,Ia\n" + rows("{t},{a}", 9), 2000)


def test_skipped_sample_numbers_are_a_gap(read):
    table = "".join(f"{i},{i % 3}\n" for i in [*range(20), *range(25, 40)])
    assert read("sample,Ia\n" + table, 10).gaps == ((20, pytest.approx(0.5)),)


def test_operating_points_at_uneven_times_have_no_rate(read):
    minutes = [0, 7, 9, 25, 26, 41, 58]
    table = "".join(f"2024-03-14 10:{minute:02},{minute}.5\n" for minute in minutes)
    assert read("time,current\n" + table).rate is None


def test_killed_capture_loses_only_its_half_written_line(read):
    head = "# format: workbench capture 1\n# rate: 10.0\ntime [s],status\n"
    recording = read(head + "0,1\n0.3,2\n0.5,3\n0.6,4")
    assert (recording.rate, recording.samples.tolist()) == (10, [[1, 2, 3]])
    np.testing.assert_allclose(recording.time_at(np.arange(3)), [0, 0.3, 0.5])
    with pytest.raises(wb.WorkbenchError, match="its own time base"):
        read(head + "0,1\n0.1,2\n", 20)


def test_labview_segments_keep_their_own_start(read):
    def segment(clock):
        header = f"Channels\t1\nDate\t2024/03/14\nTime\t{clock}\nY_Unit_Label\tA\nX0\t0\n"
        return header + "Delta_X\t0.001\n***End_of_Header***\nX_Value\tIa\tComment\n"

    clocks = ("10:00:00", "10:00:00.1", "10:00:02.2")
    body = "\t\n".join(segment(clock) + rows("\t{a}", 100) for clock in clocks)
    recording = read("LabVIEW Measurement\t\n***End_of_Header***\n\n" + body)
    assert (recording.format, len(recording), recording.rate) == ("lvm", 300, 1000)
    assert recording.gaps == ((200, pytest.approx(2)),)


def test_fault_far_into_a_file_has_its_line(read):
    with pytest.raises(wb.WorkbenchError, match="'oops' on line 90002"):
        read("time,Ia\n" + rows("{t},{a}", 90_000) + "90,oops\n90.001,1\n")


@given(
    st.lists(st.floats(-1e60, 1e60).filter(lambda x: not 0 < abs(x) < 1e-60), min_size=2),
    st.sampled_from([".3f", "+.6E", "g", ".18e", "", "12.5g"]),
)
def test_compiled_parser_agrees_with_python(values, style):
    cells = [format(value % 1e9 if "f" in style else value, style) for value in values]
    data = np.frombuffer("".join(f"run;{cell};\r\n" for cell in cells).encode(), np.uint8)
    out = np.zeros((2, len(cells)))
    assert _kernel.parse(data, ord(";"), ord("."), np.array([-1, 0, 1]), out, False) == len(cells)
    np.testing.assert_allclose(out[0], [float(cell) for cell in cells], rtol=5e-16)
    assert np.isnan(out[1]).all()


@given(st.lists(st.floats(-1e30, 1e30), min_size=2), st.sampled_from([".3f", ".6e", ".15g", ""]))
def test_compiled_parser_can_be_exact(values, style):
    for cell in (format(value, style) for value in values):
        data, out = np.frombuffer(f"{cell}\n".encode(), np.uint8), np.zeros((1, 1))
        count = _kernel.parse(data, ord(";"), ord("."), np.array([0]), out, True)
        assert count < 0 or out.item() == float(cell)


@pytest.mark.parametrize("odd", ["", "nan", "1e400", "1" * 25, '"7"', "- 7"])
def test_large_file_reads_as_a_small_one(read, monkeypatch, odd):
    table = "time,Ia\n" + rows("{t},{a}", 30_000).replace("\n25.0,", f"\n\n24.9995,{odd}\n25.0,")
    small = read(table)
    monkeypatch.setattr(_text, "PIECE", 2**14)
    monkeypatch.setattr(_rows, "PIECE", 2**14)
    monkeypatch.setattr(_rows, "COMPILE_FROM", 0)
    np.testing.assert_array_equal(read(table).samples, small.samples)


def test_gzip_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr("workbench.io._limits.PACKING_FLOOR", 2**20)
    with pytest.raises(wb.WorkbenchError, match="unpacks to more than the limit"):
        read(gzip.compress(b"0.5\n" * 2**21))


@given(st.binary(max_size=200) | st.text('0123456789.,;-e\n\t "a:#', max_size=80).map(str.encode))
def test_any_bytes_give_samples_or_a_plain_message(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(data)
    try:
        assert len(wb.read(path)) > 0
    except wb.WorkbenchError as error:
        assert error.__cause__ is None
