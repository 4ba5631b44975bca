"""Fitting on a feature table and judging one, by any recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.methods.demagnetization._dq import DqModel
from workbench.methods.demagnetization._evidence import MAGNET_PER_KELVIN
from workbench.methods.demagnetization._flux import FluxModel
from workbench.methods.demagnetization.circuit import load_signal_of
from workbench.methods.demagnetization.features import MAGNETS, WINDING
from workbench.methods.demagnetization.paper import (
    FEWEST_ABNORMAL,
    IMITATED,
    LITERAL,
    STEPS,
    WORKING,
    Changes,
    Clusters,
    Detector,
    sort_rows,
)
from workbench.methods.demagnetization.recipes import judge_baseline, judge_paper
from workbench.methods.demagnetization.rows import (
    FEWEST_ROWS,
    KEPT,
    LEFT_OUT,
    LIGHT,
    RAMP,
    STANDSTILL,
    has_parts,
    healthy_rows,
    logs_of,
    per_unit,
    signal_rows,
    turning_rows,
)
from workbench.methods.demagnetization.settings import Settings
from workbench.methods.demagnetization.verdict import (
    judge_dq,
    judge_flux,
    unjudged,
)
from workbench.verdicts import CANNOT_TELL, HEALTHY, SEVERE

__all__ = ["MagnetModel", "ablation", "coverage", "fit", "judge", "operating_points"]

# A motor that is unsteady for more windows than this is not just starting or stopping.
LONGEST_RAMP = 30
STOPPING = 0.25  # the share by which the speed moves within a window, in a start or a stop
_STEPS = 90  # `coverage` takes this many steps along each axis.
_NO_MOTOR = 0.1  # the typical error in a motor's equations, beyond which they show no fault
_CLOSE, _FEW_SPEEDS = 0.005, 4
_SLOW = 0.15  # Below this share of the top speed, resistance outweighs flux in comparing files.
# A sensor follows the flux if, over this many kelvin or more, nine rows in ten stray by less than
# this share of what that span does to the flux.
_PROVING_SPAN, _FOLLOWS = 30, 0.2


@dataclass(eq=False)
class MagnetModel:
    """What is learned from one healthy motor. Each recipe has only the parts that it needs.

    `scales` is each signal's top value, `dq` the motor model for d and q parts, `flux` the one
    for RMS signals, `detector` and `levels` the paper's stages, and `line` the baseline's a and b.
    """

    scales: dict[str, float]
    screened_: dict[str, str]
    dq: DqModel | None = None
    flux: FluxModel | None = None
    detector: Detector | None = None
    levels: Clusters | None = None
    line: np.ndarray | None = None

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The signals that it was fitted on."""
        return np.array([*self.scales, "temperature"] if WINDING in self.scales else [*self.scales])

    def rows(self, table: pd.DataFrame) -> np.ndarray:
        """Return a feature table's per-unit signals, as the detector takes them."""
        return signal_rows(per_unit(table, self.scales))

    def keep_levels(self, table: pd.DataFrame) -> None:
        """Cluster a feature table's abnormal rows, and keep the centres to grade later rows."""
        if self.detector is None:
            raise WorkbenchError("Only the paper recipe has clusters; fit with recipe='paper'.")
        rows, loss, _ = self._usable(table)
        levels = sort_rows(self.detector, self.detector.codes(rows), loss, Settings()).levels
        if levels is None:
            raise WorkbenchError(f"Clusters need {FEWEST_ABNORMAL} abnormal rows; give more.")
        self.levels = levels

    def _usable(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None, pd.Index]:
        """Return the rows that the paper's stages can take, their flux loss, and their index."""
        rows, judged = self.rows(table), self._screened(table, Settings())
        usable = (judged["left_out"].to_numpy() == KEPT) & ~np.isnan(rows).any(axis=1)
        loss = judged["flux_loss"].to_numpy()[usable] if self.flux else None
        return rows[usable], loss, table.index[usable]

    def _screened(self, table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
        if self.dq:
            return judge_dq(table, self.dq, self.scales, settings)
        if self.line is not None:
            return judge_baseline(table, self.scales, self.line, settings)
        return judge_flux(table, self.flux, settings) if self.flux else unjudged(table, self.scales)


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> MagnetModel:
    """Learn from the rows that are labelled healthy or, if there are none, from the unlabelled."""
    used = table["label"] == (HEALTHY if (table["label"] == HEALTHY).any() else "")
    if not used.any():
        raise WorkbenchError(
            "Every recording is labelled as a fault; add some of the healthy motor to fit on."
        )
    healthy = table[used]
    by_parts = recipe == "recommended" and has_parts(healthy)
    scales, signals, left_out = turning_rows(healthy) if by_parts else healthy_rows(healthy)
    screened = {
        file: f"It is labelled {name}." if name else "It has no label, and others are healthy."
        for file, name in table[~used].groupby("file")["label"].first().items()
    }
    for file, codes in pd.Series(left_out, healthy.index).groupby(healthy["file"]):
        if (codes != KEPT).all():
            screened[file] = f"No window of it is usable ({LEFT_OUT[codes.mode()[0]]})."
    if recipe == "baseline":
        if not {"current", "voltage"} <= signals.keys():
            raise WorkbenchError("The baseline needs the current and the voltage; record both.")
        design = np.column_stack([signals["speed"], signals["current"]])
        return MagnetModel(scales, screened, line=np.linalg.lstsq(design, signals["voltage"])[0])
    if recipe == "paper" and settings.literal:
        detector = Detector.fit(signal_rows(signals), LITERAL, seed)
        return MagnetModel(scales, screened, detector=detector)
    model = _motor_model(healthy[left_out == KEPT], scales, signals, settings)
    model.screened_ = screened
    if recipe == "paper" and model.flux:
        model.detector = _detector(model.flux, WORKING, seed, settings.torque)
    return model


def _motor_model(
    rows: pd.DataFrame, scales: dict[str, float], signals: dict[str, np.ndarray], settings: Settings
) -> MagnetModel:
    """Fit the motor's equations, and check that the rows are of one motor in one state."""

    def fitted(without: str = "") -> tuple[MagnetModel, float]:
        kept = {name: scale for name, scale in scales.items() if name != without}
        healthy = {name: values for name, values in signals.items() if name != without}
        if "u_q" in kept:
            dq, error = DqModel.fit(healthy)
            return MagnetModel(kept, {}, dq=dq), error
        flux, error = FluxModel.fit(kept, healthy)
        return MagnetModel(kept, {}, flux=flux), error

    model, error = fitted()
    if MAGNETS in scales and rows.reindex(columns=[MAGNETS])[MAGNETS].isna().all():
        # The sensor's name gives no place, so it is the magnets' only if their flux followed it.
        span = np.ptp(np.quantile(signals[MAGNETS], [0.05, 0.95]))
        stray = model._screened(rows, settings)["flux_loss"].abs().quantile(0.9)
        if not (span > _PROVING_SPAN and stray < _FOLLOWS * span * MAGNET_PER_KELVIN):
            model, error = fitted(without=MAGNETS)
    if rows["file"].nunique() > 1:
        # A fit to all the files may bend to their flux, unless it is close at many speeds.
        bent = error > _CLOSE or len(np.unique(signals["speed"].round(1))) <= _FEW_SPEEDS
        largest = rows[rows["file"] == rows["file"].value_counts().idxmax()]
        if model.flux and bent and len(largest) >= FEWEST_ROWS:
            alone = FluxModel.fit(model.scales, per_unit(largest, model.scales))[0]
            _check_files(MagnetModel(model.scales, {}, flux=alone), rows, settings)
        _check_files(model, rows, settings)
    if not error <= _NO_MOTOR:
        raise WorkbenchError(
            f"The healthy rows miss a permanent-magnet motor's equations by {error:.0%}; check "
            "that they are of one motor, and that current and voltage are the motor's own and "
            "not the supply's (choose them with --channel ROLE=NAME)."
        )
    return model


def _check_files(model: MagnetModel, rows: pd.DataFrame, settings: Settings) -> None:
    """Refuse files whose flux differs by more than warming or their own scatter can explain."""
    signals = per_unit(rows, model.scales)
    if model.dq:
        found = model.dq.weigh(signals).loss
    elif model.flux:
        found = model.flux.plain_loss(signals, settings.torque)
    loss = pd.Series(found, rows["file"])[signals["speed"] > _SLOW].dropna().groupby("file")
    if loss.ngroups < 2:
        return
    low, level, high = (loss.quantile(share) for share in (0.25, 0.5, 0.75))
    limit = 1.5 * max(settings.mild, settings.warming * MAGNET_PER_KELVIN)
    strongest = high.idxmin()
    short = (level - level[strongest])[low > high.min() + limit]
    if len(short):
        ranked = short.sort_values(ascending=False, kind="stable")
        files = listed([f"{name} ({share:.0%})" for name, share in ranked.items()], 8)
        raise WorkbenchError(
            f"The files disagree on flux, and these show less than {strongest}: {files}; "
            "label the healthy ones or fit on those alone, or raise `warming` if heat is the cause."
        )


def _detector(flux: FluxModel, changes: Changes, seed: int, torque: str) -> Detector:
    faults = np.array([flux.imitate(loss, torque) for loss in IMITATED])
    return Detector.fit(signal_rows(flux.healthy), changes, seed, faults)


def upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
    """Turn model format 1 into today's, which format 2 already is."""
    if version > 1:
        return state
    state["flux"]["effect_error"] = state["flux"].pop("doubt")
    state["flux"]["circuit"]["iron"] = 0.0
    del state["flux"]["circuit"]["droop"]  # the smooth correction takes up what it explained
    for signals in (state["flux"]["scales"], state["flux"]["healthy"]):
        if "temperature" in signals:  # of no known place
            signals[WINDING] = signals.pop("temperature")
    if state["detector"]:
        state["detector"]["changes"] = state["detector"].pop("recipe")
    state["screened_"] = state.pop("screened")
    return state | {"scales": state["flux"]["scales"]}


def ablation(
    model: MagnetModel, table: pd.DataFrame, seed: int = 0, steps: Mapping[str, Changes] = STEPS
) -> pd.DataFrame:
    """Run the autoencoder and K-means alone after each of the `steps`, with no verdict withheld.

    Each is trained on the healthy rows of a recommended `model`. The result has the table's usable
    rows once for each `step`, with their `distance`, `threshold`, `level` and `verdict`.
    """
    if model.flux is None:
        raise WorkbenchError("The ablation needs a model of RMS signals; fit on `steady_rows`.")
    rows, loss, index = model._usable(table)
    parts = []
    for name, changes in steps.items():
        detector = _detector(model.flux, changes, seed, "unknown")
        found = sort_rows(detector, detector.codes(rows), loss, Settings())
        columns = {"distance": found.distance, "threshold": found.threshold}
        columns |= {"level": found.level + 1, "verdict": found.verdict}
        parts.append(table.loc[index].assign(step=name, **columns))
    return pd.concat(parts)


def judge(table: pd.DataFrame, fitted: MagnetModel, settings: Settings) -> pd.DataFrame:
    """Return each row's verdict, reason and figures."""
    judged = fitted._screened(table, settings)
    if fitted.detector:
        judged = judge_paper(fitted.detector, fitted.rows(table), judged, settings, fitted.levels)
    if (idle := _idle(judged["left_out"], table)).any():
        judged["idle"] = np.where(idle, 1, np.nan)
    if "seconds" in table:
        judged["seconds"] = table["seconds"]
        warning = _persists(judged["verdict"], table, settings.persistence)
        judged["severe_warning"] = warning.astype(float).where(table["seconds"].notna())
        judged.loc[warning, "reason"] += " Warning: the severe loss persists."
    return judged.drop(columns="left_out")


def _idle(left_out: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Whether in each row the motor stands, carries no load, or changes its operating point."""
    ramp = left_out == RAMP
    windows = ramp.groupby([logs_of(table), (~ramp).cumsum()]).transform("sum")
    stopping = table.reindex(columns=["speed_change"])["speed_change"] > STOPPING
    return left_out.isin([STANDSTILL, LIGHT]) | stopping | (ramp & (windows <= LONGEST_RAMP))


def _persists(verdict: pd.Series, table: pd.DataFrame, windows: int) -> pd.Series:
    """Whether each window ends a run of severe ones in its log, passing over those not judged."""
    judged = (verdict != CANNOT_TELL) & table["seconds"].notna()
    log = pd.Series(logs_of(table), table.index)
    severe = verdict[judged] == SEVERE
    run = severe.groupby((~severe | (log[judged].diff() != 0)).cumsum()).cumsum()
    return (run >= windows).reindex(table.index, fill_value=False)


def operating_points(model: FluxModel, table: pd.DataFrame) -> pd.DataFrame:
    """Return each row's `speed` in rpm, turning forwards, and its `load`, negative in braking.

    The load is the torque, or failing that the power over the speed, or the current.
    """
    load_signal = load_signal_of(model.scales)
    rows = table.reindex(columns=["speed", load_signal])
    load = rows[load_signal] * np.sign(model.scales[load_signal])
    if load_signal == "torque":
        load = load * np.sign(rows["speed"])
    if load_signal == "power":
        load = load / (rows["speed"].abs() * np.pi / 30)
    return pd.DataFrame({"speed": rows["speed"].abs(), "load": load})


def coverage(model: FluxModel, settings: Settings, *, braking: bool) -> pd.DataFrame:
    """Return the fitted region as strips: `speed` and `load` from `_low` to `_high`, and whether a
    healthy motor can be `cleared` there."""
    names = tuple(name for name in model.healthy if name not in (MAGNETS, WINDING))
    responses = model.responses(names, settings.torque)
    top = abs(responses.load[responses.inside]).max()
    speeds = np.linspace(0, responses.speeds[-1], _STEPS + 1)[1:]
    loads = np.linspace(-top * braking, top, _STEPS)
    speed, load = (axis.ravel() for axis in np.meshgrid(speeds, loads, indexing="ij"))
    signals = dict(zip(responses.outputs, responses.locate(speed, load)[1].T, strict=True))
    signals |= {
        "speed": speed,
        responses.load_signal: load * speed if responses.load_signal == "power" else load,
    }
    table = pd.DataFrame({name: values * model.scales[name] for name, values in signals.items()})
    judged = judge_flux(table, model, settings)
    cells = operating_points(model, table).assign(cleared=judged["verdict"] == HEALTHY)
    inside = judged["left_out"] == KEPT
    changes = pd.DataFrame({"speed": speed, "cleared": cells["cleared"], "inside": inside})
    strips = cells[inside].groupby((changes != changes.shift()).any(axis=1).cumsum())
    found = strips[["cleared"]].first()
    for name, step in (("speed", _STEPS), ("load", 1)):
        half = (cells[name][step] - cells[name][0]) / 2
        found[f"{name}_low"] = strips[name].min() - half
        found[f"{name}_high"] = strips[name].max() + half
    return found
