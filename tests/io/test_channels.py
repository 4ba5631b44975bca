import numpy as np
import pytest

import workbench as wb
from workbench.channels import channels_for, names_for, phase_currents, role_of

ROLES = {
    "current": "Ia|I_rms [A]|i_d|IL1|smcAC|smcDC|J1 -IA|Irms|Motorstrom|Torque current|CH1 [mA]",
    "voltage": "u_q|Vrms|U12|Vab|Output voltage|CH2 [Volt]",
    "speed": "Speed (rpm)|motor_speed|n|RPM|omega_rad_s|Drehzahl",
    "power": "P|power_kW|GenPwr|Active power|kW",
    "torque": "T [Nm]|Te|Torque (%)|M|Nm",
    "temperature": "T [°C]|pm|stator_winding|Temp",
    "vibration": "vib_table|AccX|a_x|Spindle vibration [V]|X [m/s^2]",
    "emission": "AE_table|AE [V]|acoustic emission",
    "force": "Fx|Feed force|CH3 [kN]",
    None: "CH1|channel 1|Power factor|Cutting speed|Output frequency|X105_DE_time|index",
}


def take(*names, units=(), **roles):
    return wb.Recording(np.full((len(names), 3), 2.0), None, names, units, roles=roles)


@pytest.mark.parametrize("role", ROLES)
def test_roles_of_common_names(role):
    names = ROLES[role].split("|")
    assert {name: role_of(name) for name in names} == dict.fromkeys(names, role)


@pytest.mark.parametrize(
    ("role", "unit", "value", "result"),
    [
        ("current", "mA", 0.002, "A"),
        ("current", "A rms", 2, "A"),
        ("current", "V", 2, "V"),
        ("speed", "rad/s", 19.0986, "rpm"),
        ("speed", "min⁻¹", 2, "rpm"),
        ("power", "kW", 2000, "W"),
        ("power", "MW", 2e6, "W"),
        ("power", "mW", 0.002, "W"),
        ("torque", "lbf·ft", 2.71164, "N m"),
        ("temperature", "°F", -16.6667, "°C"),
        ("temperature", "K", -271.15, "°C"),
        ("vibration", "g", 19.6133, "m/s²"),
        ("emission", "mV", 0.002, "V"),
    ],
)
def test_units_are_converted(role, unit, value, result):
    found = channels_for(take(role, units=(unit,)), role)
    assert (found.samples[0, 0], found.units) == (pytest.approx(value, rel=1e-5), (result,))


def test_measured_values_outrank_set_points_and_the_bus():
    drive = take("Speed ref", "Speed", "DC bus voltage", "Motor voltage", "Torque ref")
    found = [names_for(drive, role) for role in ("speed", "voltage", "torque", "current")]
    assert found == [("Speed",), ("Motor voltage",), ("Torque ref",), ()]


@pytest.mark.parametrize("choice", ["CH2", "ch2", "2", 2, "CH2 [V]"])
def test_users_choice_by_name_or_number(choice):
    scope = take("CH1", "CH2", units=("V", "V"), current=(choice,))
    assert (names_for(scope, "current"), names_for(scope, "voltage")) == (("CH2",), ("CH1",))


def test_wrong_choice_lists_the_right_ones():
    with pytest.raises(wb.WorkbenchError, match="i_a, i_b, or give a number from 1 to 2"):
        channels_for(take("i_a", "i_b", current=("3",)), "current")
    with pytest.raises(wb.WorkbenchError, match="did you mean 'current'"):
        channels_for(take("i_a", curent=("1",)), "current")


@pytest.mark.parametrize("supply", ["Mains current", "Supply current", "Netzstrom", "DC current"])
def test_the_supplys_current_gives_way_only_to_the_motors(supply):
    assert names_for(take(supply, "Motor current"), "current") == ("Motor current",)
    assert names_for(take(supply, "Speed"), "current") == (supply,)
    assert supply in names_for(take(supply, "Fan motor current"), "current")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("voltage", "Tensión|电压|電圧|Напряжение|Tensione|Tensão|Napięcie|输出电压(V)|전압"),
        ("current", "Corriente|电流|A相電流|Ток|Сила тока|Prąd|Corrente fase A|电流Ia|Intensité"),
        ("speed", "erpm|转速|回転数|Частота вращения|Velocità"),
        ("vibration", "振动|加速度X|Вибрация|Aceleración"),
        (None, "功率因数|поток|mock|Extension|decoupled"),
    ],
)
def test_roles_in_other_languages(role, names):
    assert {name: role_of(name) for name in names.split("|")} == dict.fromkeys(
        names.split("|"), role
    )


def test_foreign_names_follow_the_same_rules():
    names = ("A相电流", "B相电流", "母线电流", "erpm", "rpm")
    recording = wb.Recording(np.ones((5, 9)), 10, names)
    assert phase_currents(recording).channels == names[:2]
    assert channels_for(recording, "speed").channels == ("rpm",)
