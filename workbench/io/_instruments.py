"""The binary formats of instruments, each through its own library, and of our own captures."""

import io
import logging
import re
import struct
from collections import defaultdict
from contextlib import redirect_stderr, suppress
from datetime import UTC, datetime
from html import unescape
from pathlib import Path
from typing import Any

import numpy as np

from workbench.io._arrays import Signal, tables_of
from workbench.io._cells import encoding_of
from workbench.io._columns import CLOCK_UNIT, Stated, seconds_in
from workbench.io._limits import Unreadable, check_declared
from workbench.io._paths import comtrade_pair
from workbench.io._table import Table, unread
from workbench.io._times import CRYSTAL, late_starts
from workbench.recording import Gap

WAV_NOTES = 2**16  # bytes at each end of the file, where recorders put track names
# A recorder that streams cannot know its length, and writes one of these.
WAV_OPEN_ENDED = (0, 0x7FFFFFFF, 0xFFFFFFFF)
UFF_TIME_FUNCTIONS = (0, 1)  # These are UFF's function types "general" and "time response".
UFF_HERTZ = 18
MDF_FIRST_BLOCK = 64
MDF_TIME = 1  # This kind of master channel is time. The others are angle, distance and index.
# Where the units of x and y stand in the files of Tektronix and LeCroy. RigolWFM assumes s and V.
SCOPE_UNITS = (
    rb'XUN(IT)? "(?P<x>[^"]*)".*?YUN(IT)? "(?P<y>[^"]*)"',
    rb"^..:WFM#003.{178}(?P<y>.{20}).{300}(?P<x>.{20})",
    rb"WAVEDESC.{136}(?P<segments>.{4}).{48}(?P<y>.{48})(?P<x>.{48})",
)
# These are Keysight's codes for hertz, and for its last kind of analog buffer.
KEYSIGHT_HERTZ, KEYSIGHT_ANALOG = 6, 3
UNCALIBRATED = (
    "A Rigol 1000Z's own file lacks its calibration, so the samples have no unit, and may be "
    "volts off; export CSV from the oscilloscope for true levels."
)
LABVIEW_EPOCH = np.datetime64("1904-01-02")  # A start before this is a relative time, and no date.

CAPTURE_FORMAT = b"workbench capture 1"


def read_wav(path: Path) -> list[Table]:
    """Read a WAV or FLAC file, with full scale as 1."""
    import soundfile

    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(WAV_NOTES)
        file.seek(max(0, size - WAV_NOTES))
        tail = file.read()
        file.seek(0)
        with soundfile.SoundFile(file) as sound:
            # libsndfile reads a short file as far as it goes, and says so only in its log.
            sizes = re.findall(r"(?:data|Riff size) : (\d+) \(should be (\d+)\)", sound.extra_info)
            cut = any(int(held) < int(said) not in WAV_OPEN_ENDED for said, held in sizes)
            format = "flac" if sound.format == "FLAC" else "wav"
            check_declared(sound.frames * sound.channels, size)
            values = np.ascontiguousarray(sound.read(always_2d=True).T)
            rate = float(sound.samplerate)
    track = re.compile(rb"<TRACK>.{0,400}?<NAME>([^<]*)</NAME>", re.DOTALL)
    names = [
        unescape(n.decode(errors="replace")) for n in track.findall(head) or track.findall(tail)
    ]
    blank = [""] * len(values)
    names = names if len(names) == len(values) else blank
    return [Table(format, values, names, blank, Stated(rate), cut=cut, only_channels=True)]


def read_tdms(path: Path) -> list[Table]:
    """Read each group of a TDMS file, with its scaling applied."""
    from nptdms import TdmsFile, log

    log.log_manager.set_level(logging.ERROR)  # it warns of a file that was cut short
    history, end = _tdms_history(path)
    size = path.stat().st_size
    tables = []
    # Given a path, the library would trust an index beside it, which a crash leaves out of date.
    with (
        path.open("rb") as stream,
        TdmsFile.open(io.BytesIO(stream.read(end)) if end < size else stream) as file,
    ):
        last = (file.file_status.channel_statuses or {}).values()
        cut = end < size or any(c.read_length < c.expected_length for c in last)
        channels = [channel for group in file.groups() for channel in group.channels()]
        check_declared(sum(map(len, channels)), size)
        for group in file.groups():
            signals = [_tdms_signal(channel, history[channel.path]) for channel in group.channels()]
            if cut:  # the last block may hold the first channels and not the rest
                lengths = {len(s.values) for s in signals}
                block = max((c.expected_length for c in last), default=0)
                whole = {n: min(m for m in lengths if m >= n - block) for n in lengths}
                signals = [
                    s._replace(values=s.values[: whole[len(s.values)] or None]) for s in signals
                ]
            tables += tables_of("tdms", signals, title=group.name, cut=cut)
    return tables


def _tdms_history(path: Path) -> tuple[dict[str, list[tuple[int, dict[str, Any]]]], int]:
    """Return each channel's properties by the row at which they were set, and the last byte read.

    The library keeps only the last value of each.
    """
    from nptdms.reader import TdmsReader

    history, ends = defaultdict(list), [0]

    class Reader(TdmsReader):
        def _read_segment_metadata(self, *args: Any) -> Any:
            segment, properties = super()._read_segment_metadata(*args)
            for name, said in (properties or {}).items():
                row = getattr(self.object_metadata.get(name), "num_values", 0)
                history[name].append((row, dict(said)))
            ends.append(segment.next_segment_pos)
            return segment, properties

    with path.open("rb") as stream:
        try:
            Reader(stream).read_metadata()
        except ValueError:
            stream.seek(ends[-1])
            if not ends[-1] or stream.read().strip(b"\0"):  # a power cut may leave zeros at the end
                raise
    return history, ends[-1]


def _tdms_signal(channel: Any, history: list[tuple[int, dict[str, Any]]]) -> Signal:
    said = {key.lower(): value for key, value in channel.properties.items()}
    size = seconds_in(said.get("wf_xunit_string") or "s")
    if not size or re.match("(?i)freq|order", str(said.get("wf_xname", ""))):
        return Signal(channel.name, np.array(["a spectrum"]))
    written = [(row, new) for row, new in history if row < len(channel)]
    steps = {row: new["wf_increment"] for row, new in written if "wf_increment" in new}
    if len({f"{step:.4g}" for step in steps.values()}) > 1:
        raise Unreadable(
            f"changes its rate within {channel.name}; save each run as a file of its own."
        )
    starts = {
        row: new["wf_start_time"].as_datetime64() for row, new in written if "wf_start_time" in new
    }
    began: Any = next(iter(starts.values()), said.get("wf_start_time", LABVIEW_EPOCH))
    start = began.item().replace(tzinfo=UTC) if began > LABVIEW_EPOCH else None
    step = said.get("wf_increment", 0) * size
    # LabVIEW gives a plain array a step of 1 and no date, which states no rate.
    stated = _stated(0 if step == 1 and not start else step)
    since = {row: (moment - began) / np.timedelta64(1, "s") for row, moment in starts.items()}
    gaps = late_starts(since, stated.rate, 3 * CRYSTAL) if stated.rate else ()
    unit = said.get("unit_string") or said.get("ni_unitdescription") or said.get("unit") or ""
    return Signal(channel.name, channel[:], str(unit), stated, start, gaps)


def read_scope(path: Path) -> list[Table]:
    """Read the analog channels of an oscilloscope's own file."""
    from RigolWFM import wfm

    try:
        with redirect_stderr(io.StringIO()):
            file = wfm.Wfm.from_file(str(path))
    except (wfm.Parse_WFM_Error, ValueError) as error:
        detail = str(error).replace(str(path), path.name).split(". ")[0].split(": ")[0].rstrip(".")
        raise Unreadable(f"is no waveform that can be read ({detail}); export it as CSV.") from None
    with path.open("rb") as stream:
        head = stream.read(1024)
    found = next(
        filter(None, (re.search(pattern, head, re.DOTALL) for pattern in SCOPE_UNITS)), None
    )
    said = found.groupdict() if found else {}
    x_unit, y_unit = (said.get(axis, b"").partition(b"\0")[0].decode("latin-1") for axis in "xy")
    segments = said.get("segments", b"")
    sweeps = min(int.from_bytes(segments), int.from_bytes(segments, "little"))
    logic = list(file.logic_channels)
    if head.startswith(b"AG"):  # The library passes over Keysight's logic channels and x units.
        from RigolWFM.agilent_agxx_bin import AgilentAgxxBin

        with AgilentAgxxBin.from_file(str(path)) as raw:
            for wave in raw.waveforms:
                x_unit = "Hz" if wave.wfm_header.x_units == KEYSIGHT_HERTZ else x_unit
                if any(each.data_header.buffer_type > KEYSIGHT_ANALOG for each in wave.buffers):
                    logic.append(wave.wfm_header.waveform_label.strip())
    if file.iq_info or not seconds_in(x_unit or "s") or sweeps > 1:
        raise Unreadable("holds a spectrum or a sequence of sweeps; save one sweep against time.")
    signals, remark = [], UNCALIBRATED if file.parser_name == "wfm1000z" else ""
    for channel in file.channels:
        unit = y_unit or {"v": "V", "a": "A", "w": "W"}.get(channel.unit.name.lower(), "")
        # Steps are saved in single precision, and an envelope's are twice the header's.
        step = channel.seconds_per_point
        step *= round((channel.times[1] - channel.times[0]) / step)
        signals.append(
            Signal(
                channel.name.replace(" ", ""),
                channel.volts,
                "" if remark else unit,
                Stated(float(f"{1 / step:.7g}")),
            )
        )
    frames = [f"frames 2 to {file.frame_count}"] if file.frame_count > 1 else []
    others = unread([*logic, *frames])
    return [
        *tables_of(path.suffix.lower()[1:] or "wfm", signals, only_channels=True, remark=remark),
        others,
    ]


def read_uff(path: Path) -> list[Table]:
    """Read the time records (dataset 58) of a Universal File."""
    import pyuff

    file = pyuff.UFF(str(path))
    with path.open("rb") as raw:
        raw.seek(max(0, path.stat().st_size - 200))
        if not raw.read().rstrip(b" \r\n\t\0\x1a").endswith(b"-1"):
            raise _cut_off("no end to its last dataset")
    records = [file.read_sets(int(at)) for at in np.flatnonzero(file.get_set_types() == 58)]
    spectra = [
        record["func_type"] not in UFF_TIME_FUNCTIONS
        or record["abscissa_spec_data_type"] == UFF_HERTZ
        for record in records
    ]
    if all(spectra):
        raise Unreadable("holds no time record (dataset 58); export time histories, not spectra.")
    format = "uff58b" if records[0]["binary"] else "uff58"
    even, tables = [], []
    for record, spectrum in zip(records, spectra, strict=True):
        if len(record["data"]) < record["num_pts"]:
            raise _cut_off(f"{len(record['data']):,} of its {record['num_pts']:,} samples")
        name, title, unit = (
            "" if record[key] == "NONE" else record[key]
            for key in ("rsp_ent_name", "id1", "ordinate_axis_units_lab")
        )
        signal = Signal(name or title, record["data"][: record["num_pts"]], unit)
        size = seconds_in(record["abscissa_axis_units_lab"]) or 1
        if spectrum:
            tables.append(unread([f"spectrum {signal.name}".strip()]))
        elif record["abscissa_spacing"]:
            even.append(signal._replace(stated=_stated(record["abscissa_inc"] * size)))
        else:
            tables += _timed(format, record["x"][: record["num_pts"]] * size, [signal])
    return tables_of(format, even, only_channels=True) + tables


def read_mdf(path: Path) -> list[Table]:
    """Read each channel group of an MDF file, in physical values."""
    from asammdf import MDF

    _check_mdf_blocks(path)
    groups: dict[tuple[bool, bytes], tuple[np.ndarray, list[Signal]]] = {}
    # Given a path, the library finalizes a copy of a file that its logger left open.
    with MDF(path) as file:
        sizes = [len(group.channels) * group.channel_group.cycles_nr for group in file.groups]
        check_declared(sum(sizes), path.stat().st_size)
        format, start = f"mdf{file.version[0]}", file.header.start_time
        for found in file.iter_channels():
            times, samples = found.timestamps, found.samples
            if found.invalidation_bits is not None and samples.dtype.kind in "iuf":
                samples = np.where(found.invalidation_bits, np.nan, samples.T).T
            timed = (found.master_metadata or ("", 0))[1] == MDF_TIME
            signal = Signal(found.name, samples, found.unit, start=start)
            groups.setdefault((timed, times.tobytes()), (times, []))[1].append(signal)
    tables = []
    for number, ((timed, _), (times, signals)) in enumerate(groups.items(), 1):
        clock = [Signal("time", times, CLOCK_UNIT)] if timed else []
        tables += tables_of(format, [*clock, *signals], only_channels=True, title=f"group {number}")
    return tables


def read_comtrade(path: Path, encoding: str | None) -> list[Table]:
    """Read the analog channels of a COMTRADE record, given its .cfg, .dat or .cff."""
    import comtrade

    record = comtrade.Comtrade(
        use_numpy_arrays=True, use_double_precision=True, ignore_warnings=True
    )
    if path.suffix.lower() == ".cff":
        record.load(str(path))
    else:
        if not (pair := comtrade_pair(path)):
            raise Unreadable("needs the .dat file of the same name; put the two in one folder.")
        settings, data = pair
        raw = settings.read_bytes()
        text = raw.decode(encoding_of(raw, encoding), "replace").replace("\r\n", "\n")
        record.cfg.read(text)
        declared = record.cfg.sample_rates[-1][1] * max(1, record.cfg.analog_count)
        check_declared(declared, data.stat().st_size)
        rows = data.read_bytes()
        if (
            record.cfg.ft.upper() == "ASCII"
            and rows.count(b"\n") + 1 < record.cfg.sample_rates[-1][1]
        ):
            rows = rows[: rows.rfind(b"\n") + 1]
        record.read(text, rows)
    times = np.asarray(record.time)
    # The library leaves zeros where the data ends early.
    whole = len(times) if len(times) == 1 else np.flatnonzero(times).max(initial=-1) + 1
    if not whole:
        raise ValueError("its data file holds no samples")
    signals = [
        Signal(
            channel.name.strip(),
            np.asarray(x)[:whole],
            channel.uu.strip(),
            start=record.start_timestamp,
        )
        for channel, x in zip(record.cfg.analog_channels, record.analog, strict=True)
    ]
    return _timed("comtrade", times[:whole], signals, cut=whole < len(times))


def _check_mdf_blocks(path: Path) -> None:
    """Refuse an MDF 4 file that links beyond its end, of which the library would read a part."""
    size = path.stat().st_size
    with path.open("rb") as file:
        opening = file.read(MDF_FIRST_BLOCK)
        if not opening.startswith((b"MDF", b"UnFinMF")):
            raise ValueError("it does not open with MDF")
        waiting = [MDF_FIRST_BLOCK] if opening[8:9] == b"4" else []
        seen = {0, *waiting}
        while waiting:
            file.seek(at := waiting.pop())
            length, count = struct.unpack("<8xQQ", file.read(24)) if at + 24 <= size else (24, 0)
            length = length if opening.startswith(b"MDF") else 24  # an open block has no length yet
            if at + max(length, 8 * count) > size:
                raise _cut_off(f"{size:,} bytes, and a block that ends at {at + length:,}")
            links = set(struct.unpack(f"<{count}Q", file.read(8 * count))) - seen
            seen |= links
            waiting += links


def _timed(format: str, times: np.ndarray, signals: list[Signal], cut: bool = False) -> list[Table]:
    clock = Signal("time", times, CLOCK_UNIT)
    return tables_of(format, [clock, *signals], only_channels=True, cut=cut)


def _stated(step: float) -> Stated:
    return Stated(float(f"{1 / step:.12g}")) if step > 0 else Stated(source="")


def _cut_off(holds: str) -> Unreadable:
    return Unreadable(f"is cut off: it holds {holds}; copy or export it again.")


def read_capture(path: Path) -> list[Table]:
    """Read every whole block of a take. One that was cut off while being written is left out."""
    import pyarrow as pa

    with pa.memory_map(str(path)) as file:
        stream = pa.ipc.open_stream(file)
        header = stream.schema.metadata or {}
        if header.get(b"format") != CAPTURE_FORMAT:
            raise Unreadable(
                f"is not in the format {CAPTURE_FORMAT.decode()!r}; upgrade workbench "
                "if a newer one recorded it, and otherwise save it as Parquet or CSV."
            )
        batches, end = [], 0
        with suppress(pa.ArrowInvalid, OSError):
            for batch in stream:
                batch.validate()
                batches.append(batch)
                end = file.tell()
        if file.read().strip(b"\0") or not batches:  # a power cut may leave zeros at the end
            raise ValueError(f"block {len(batches) + 1} cannot be read")
        file.seek(end)
        cut = bool(file.read().strip(b"\0\xff"))
        rate = float(header[b"rate"])
        samples, gaps = _joined(batches, rate)
    columns = list(stream.schema)[1:]
    names = [column.name for column in columns]
    units = [column.metadata[b"unit"].decode() for column in columns]
    start = datetime.fromisoformat(header[b"start"].decode())
    return [
        Table(
            "arrows", samples, names, units, Stated(rate), start, gaps, cut=cut, only_channels=True
        )
    ]


def _joined(batches: list[Any], rate: float) -> tuple[np.ndarray, tuple[Gap, ...]]:
    """No block holds a gap, so each one's first time is enough to find them all."""
    samples = np.empty((batches[0].num_columns - 1, sum(map(len, batches))))
    gaps, filled, due = [], 0, 0
    for batch in batches:
        time, *columns = batch.columns
        first = round(time[0].as_py() * rate)
        if first > due:
            gaps.append(Gap(filled, (first - due) / rate))
        for row, column in zip(samples, columns, strict=True):
            row[filled : filled + len(batch)] = np.from_dlpack(column)
        filled, due = filled + len(batch), first + len(batch)
    return samples, tuple(gaps)
