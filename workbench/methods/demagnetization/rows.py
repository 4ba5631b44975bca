"""Which rows of a feature table can be fitted on or judged, and their signals per unit."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods.demagnetization.circuit import load_of, load_signal_of
from workbench.methods.demagnetization.features import HEAT, MAGNETS, PARTS, SIGNALS, WINDING

__all__ = [
    "LEFT_OUT",
    "contradictory",
    "direction_of",
    "enough",
    "has_parts",
    "healthy_rows",
    "left_out_of",
    "logs_of",
    "per_unit",
    "places",
    "signal_rows",
    "steady_rows",
    "turning_rows",
]

# Why a row is left out, by the code in its `left_out` column.
LEFT_OUT = (
    "",
    "no signal",
    "standstill",
    "ramp",
    "too little load",
    "outside the fit",
    "braking",
    "contradictory signals",
)
KEPT, MISSING, STANDSTILL, RAMP, LIGHT, OUTSIDE, BRAKING, CONTRADICTORY = range(len(LEFT_OUT))
SPEED_CHANGE, LOAD_CHANGE = 0.015, 0.1  # the most that a steady window moves
LEAST_SPEED, LEAST_LOAD = 0.02, 0.03  # These are shares of the highest healthy speed and load.
# Shares of the highest healthy values, over which a motor that reads as stopped or as unloaded is
# at work. A drive may hold a shaft still with all its current, but needs little voltage for that.
STOPPED_VOLTAGE, STOPPED_CURRENT, UNLOADED_POWER = 0.3, 1.2, 0.2
FEWEST_ROWS, MOST_ROWS = 5, 4000


def healthy_rows(table: pd.DataFrame) -> tuple[dict[str, float], dict[str, np.ndarray], np.ndarray]:
    """Return each RMS signal's scale, the per-unit rows to fit on, and why each row is left out."""
    values, steady = _without_spikes(_numbers(table, SIGNALS)), ~_ramping(table)
    if not steady.any():
        raise _too_few(np.full(len(table), RAMP))
    counts = values[steady].replace(0, np.nan).count()
    values = values[[name for name in values if counts[name] > counts.max() / 2]]
    if {"voltage", "speed"} <= set(values) and _is_supply(values[steady]):
        values = values.drop(columns="voltage")
    if not enough(values):
        raise WorkbenchError(
            f"The healthy rows have usable values for {', '.join(values) or 'no signal'}; fitting "
            "needs speed and two of current, voltage, power and torque, of a turning motor."
        )
    scales = _scales(values[steady].dropna())
    left_out = left_out_of(table, scales)
    dead = (values.filter(["current", "voltage"]) == 0).any(axis=1)
    left_out[values.isna().any(axis=1) | ((left_out == KEPT) & dead)] = MISSING
    return _chosen(table, scales, left_out)


def has_parts(table: pd.DataFrame) -> bool:
    """Whether most rows have a speed, and the d and q parts of both current and voltage."""
    parts = _numbers(table, ("dq_speed", *PARTS))
    whole = parts.notna().all(axis=1).mean() > 0.5
    return bool(whole and (parts[["i_q", "u_d", "u_q"]].abs().max() > 0).all())


def turning_rows(table: pd.DataFrame) -> tuple[dict[str, float], dict[str, np.ndarray], np.ndarray]:
    """Return what `healthy_rows` does for the d and q parts, which need only a turning motor."""
    values = _numbers(table, ("dq_speed", *PARTS))
    sizes = {
        "speed": values["dq_speed"],
        "current": np.hypot(values["i_d"], values["i_q"]),
        "voltage": np.hypot(values["u_d"], values["u_q"]),
    }
    # A motor may stand still for nearly all of a log, and its readings are then only noise.
    moving = sizes["speed"].abs() > sizes["speed"].abs().nlargest(FEWEST_ROWS).min() / 20
    top = pd.DataFrame(sizes)[moving].abs().quantile(0.99).replace(0, 1).fillna(1)
    scales = {"dq_speed": top["speed"]}
    scales |= {name: top["current" if name[0] == "i" else "voltage"] for name in PARTS}
    shares = values.abs() / pd.Series(scales)
    tests = [~(shares < 3).all(axis=1), shares["dq_speed"] < LEAST_SPEED]
    return _chosen(table, scales, np.select(tests, [MISSING, STANDSTILL], KEPT))


def _chosen(
    table: pd.DataFrame, scales: dict[str, float], left_out: np.ndarray
) -> tuple[dict[str, float], dict[str, np.ndarray], np.ndarray]:
    """Take the rows that are kept, with each temperature that most of them have."""
    if (left_out == KEPT).sum() < FEWEST_ROWS:
        raise _too_few(left_out)
    rows = table[left_out == KEPT]
    heat = _temperatures(rows)
    sensors = [name for name, values in heat.items() if np.isfinite(values).mean() > 0.5]
    scales = scales | dict.fromkeys(sensors, 1.0)
    signals = per_unit(rows, scales)
    known = np.flatnonzero(np.isfinite(list(signals.values())).all(axis=0))
    if len(known) > MOST_ROWS:
        speed = signals["speed"]
        load = (
            signals["i_q"] if "i_q" in signals else load_of(signals, load_signal_of(signals), speed)
        )
        known = _thin(known, speed[known], load[known])
    return scales, {name: signal[known] for name, signal in signals.items()}, left_out


def _too_few(left_out: np.ndarray) -> WorkbenchError:
    counts = pd.Series(left_out[left_out != KEPT]).value_counts()
    causes = ", ".join(f"{LEFT_OUT[code]}: {count}" for code, count in counts.items())
    return WorkbenchError(
        f"Only {(left_out == KEPT).sum()} of {len(left_out)} healthy windows can be fitted on"
        f"{f' ({causes})' if causes else ''}; record at least {FEWEST_ROWS} at the speeds and "
        "loads that you will judge, held steady unless the log has i_d, i_q, u_d and u_q."
    )


def _without_spikes(values: pd.DataFrame) -> pd.DataFrame:
    """Blank readings far above the rest, unless most signals rise together, as in a rare run."""
    sizes = values.abs()
    high = sizes > 3 * sizes.quantile(0.98, interpolation="lower")
    stray = high.sum(axis=1).between(1, sizes.notna().any().sum() / 2)
    return values.mask(stray, axis=0)


def _is_supply(values: pd.DataFrame) -> bool:
    """Whether the voltage stays high even at low speed, as the DC link's does and no motor's."""
    speed, voltage = values["speed"].abs(), values["voltage"]
    slow = speed.between(LEAST_SPEED * speed.max(), 0.2 * speed.max())
    return slow.sum() >= FEWEST_ROWS and voltage[slow].quantile(0.1) > 0.8 * voltage.quantile(0.99)


def _numbers(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return these columns, with NaN for whatever is absent or is no finite number."""
    if "speed" in table and "dq_speed" not in table:  # a table that was made elsewhere
        table = table.assign(dq_speed=table["speed"])
    values = table.reindex(columns=list(names)).apply(pd.to_numeric, errors="coerce").astype(float)
    return values.where(np.isfinite(values)).reset_index(drop=True)


def _temperatures(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the magnets' and the winding's temperatures, of which a lone sensor may be either."""
    best, magnets, winding = _numbers(table, HEAT).to_numpy().T
    return {
        MAGNETS: np.where(np.isnan(magnets) & np.isnan(winding), best, magnets),
        WINDING: np.where(np.isnan(winding), best, winding),
    }


def enough(names: Iterable[str]) -> bool:
    """Whether these signals leave one to check once speed and load are known."""
    return "speed" in names and len(set(names) & set(SIGNALS)) >= 3


def _ramping(table: pd.DataFrame) -> np.ndarray:
    """Whether the speed or the load moves too much in each window."""
    change = table.reindex(columns=["speed_change", "load_change"]).to_numpy(dtype=float)
    return (change > [SPEED_CHANGE, LOAD_CHANGE]).any(axis=1)


def _scales(values: pd.DataFrame) -> dict[str, float]:
    """Return each signal's top value, among the rows in which it runs, signed by its convention."""
    sizes = values.abs()
    scales = sizes.where(sizes > sizes.quantile(0.99) / 20).quantile(0.99).to_dict()
    if {"torque", "power"} <= scales.keys():
        shaft = values["torque"] * values["speed"] * np.pi / 30
        if (shaft * values["power"]).sum() < 0:
            motoring = values["power"].abs().sum() >= 0.98 * shaft.abs().sum()
            scales["torque" if (values["power"].sum() > 0) == motoring else "power"] *= -1
    return scales


def per_unit(table: pd.DataFrame, scales: dict[str, float]) -> dict[str, np.ndarray]:
    """Scale the signals, and mirror reverse running onto forward, which it equals."""
    values = _numbers(table, (name for name in scales if name not in HEAT))
    signals = {name.removeprefix("dq_"): values[name].to_numpy() / scales[name] for name in values}
    direction = np.where(signals["speed"] < 0, -1, 1)
    for name in signals.keys() & {"speed", "torque", "i_q", "u_q"}:
        signals[name] = signals[name] * direction
    if "dq_speed" in scales:
        signals["ramp"] = _numbers(table, ["speed_change"]).fillna(0).to_numpy()[:, 0]
    if WINDING in scales:
        signals |= {name: heat for name, heat in _temperatures(table).items() if name in scales}
    return signals


def _thin(rows: np.ndarray, speed: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Keep `MOST_ROWS`, drawn at random and shared evenly among the operating points."""
    shuffled = np.random.default_rng(0).permutation(len(rows))
    cell = np.round(places(speed, load)[shuffled] * 30) @ [1, 1000]
    turn = pd.Series(cell).groupby(cell).cumcount().to_numpy()
    return np.sort(rows[shuffled[np.argsort(turn, kind="stable")[:MOST_ROWS]]])


def places(speed: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Return coordinates that stretch low speeds and light loads, where signals change fastest."""
    return np.column_stack([np.sqrt(speed), np.sign(load) * np.sqrt(abs(load))])


def signal_rows(signals: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return per-unit signals as rows × signals, in the order of `SIGNALS`."""
    return np.column_stack([signals[name] for name in SIGNALS if name in signals])


def left_out_of(table: pd.DataFrame, scales: dict[str, float]) -> np.ndarray:
    """Return why each row cannot be judged on these RMS signals, by its place in `LEFT_OUT`."""
    signals = per_unit(table, {name: scales[name] for name in SIGNALS if name in scales})
    speed, load_signal = signals["speed"], load_signal_of(signals)
    load = load_of(signals, load_signal, np.maximum(speed, LEAST_SPEED))
    tests = {
        MISSING: np.isnan(signal_rows(signals)).any(axis=1),
        STANDSTILL: speed < LEAST_SPEED,
        RAMP: _ramping(table),
        LIGHT: abs(load) < LEAST_LOAD,
        BRAKING: (load_signal == "current") & (direction_of(table) < 0),
    }
    return np.select(list(tests.values()), list(tests), KEPT)


def contradictory(
    table: pd.DataFrame, scales: dict[str, float], left_out: np.ndarray
) -> np.ndarray:
    """Amend `left_out` where a motor reads as stopped or unloaded, against its other signals."""
    rows = np.flatnonzero(np.isin(left_out, [STANDSTILL, LIGHT]))
    sizes = pd.DataFrame(per_unit(table.iloc[rows], scales)).abs()
    voltage, current, power = (
        sizes.filter(regex=name).max(axis="columns").to_numpy(float)
        for name in ("^(voltage|u_)", "^(current|i_)", "^power")
    )
    stalled = (voltage > STOPPED_VOLTAGE) | (current > STOPPED_CURRENT)
    amended = left_out.copy()
    amended[rows[np.where(left_out[rows] == LIGHT, power > UNLOADED_POWER, stalled)]] = (
        CONTRADICTORY
    )
    return amended


def logs_of(table: pd.DataFrame) -> np.ndarray:
    """Number each row's recording: a new one begins with a new file, or where time goes back."""
    rows = table.reindex(columns=["file", "seconds"])
    file = pd.factorize(rows["file"])[0]
    return np.cumsum((np.diff(file, prepend=-2) != 0) | (rows["seconds"].diff() <= 0).to_numpy())


def direction_of(table: pd.DataFrame) -> np.ndarray:
    """Return 1 where i_q shows that the motor drives, -1 where it brakes, and NaN with no i_q."""
    return np.sign(_numbers(table, ("i_q", "dq_speed")).prod(axis=1, skipna=False)).to_numpy()


def steady_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a feature table that are steady and under load, and have every signal.

    The d and q parts are dropped, and so is a signal that most rows lack.
    """
    scales, _, left_out = healthy_rows(table)
    unused = {*SIGNALS, *PARTS} - set(scales)
    return table[left_out == KEPT].drop(columns=list(unused), errors="ignore")
