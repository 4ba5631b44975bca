"""A compiled parser for plain numbers, which repays its slow import on a great deal of text."""

import numpy as np
from numba import njit, uint64

# Powers of ten up to 1e22 are exact, and so are whole numbers up to 2⁵³, so their product is
# rounded correctly. Beyond either, the result may differ in its last binary digit or two.
_POWERS = np.array([float(f"1e{power}") for power in range(100)])
_MOST_DIGITS = 19  # This many digits fit in 64 bits.
_NEWLINE, _RETURN, _SPACE, _PLUS, _MINUS, _ZERO, _E = b"\n\r +-0e"
_LOWER_CASE = 0x20


@njit(cache=True, nogil=True, error_model="numpy")
def parse(
    text: np.ndarray,
    separator: int,
    decimal: int,
    targets: np.ndarray,
    out: np.ndarray,
    exact: bool,
) -> int:
    """Fill `out[targets[column], row]` and return the count of rows, or -1 for irregular text.

    The text must end with a line feed, which stops every scan. A column whose target is
    negative is skipped, and a blank cell is NaN. A space as separator means any run of them.
    If the result must be `exact`, a number that might be rounded wrongly counts as irregular.
    """
    # Unsigned indices spare a test for negative ones at every byte.
    one = uint64(1)
    at, row, last = uint64(0), 0, len(targets) - 1
    while at < uint64(len(text)):
        if row == out.shape[1] or text[at] == _NEWLINE or text[at] == _RETURN:
            return -1
        for column in range(len(targets)):
            while text[at] == _SPACE:
                at += one
            if targets[column] < 0:
                while text[at] != separator and text[at] != _NEWLINE:
                    at += one
            else:
                opening, negative = at, text[at] == _MINUS
                at += uint64(negative | (text[at] == _PLUS))
                whole, first, power = uint64(0), at, np.int64(0)
                whole, at = _digits(text, at, whole)
                digits = np.int64(at - first)
                if text[at] == decimal:
                    at += one
                    first = at
                    whole, at = _digits(text, at, whole)
                    power = -np.int64(at - first)
                    digits -= power
                if digits > _MOST_DIGITS and _significant(text, opening, at) > _MOST_DIGITS:
                    return -1
                if digits and text[at] | _LOWER_CASE == _E:
                    sign = -1 if text[at + one] == _MINUS else 1
                    at += one + uint64((sign < 0) | (text[at + one] == _PLUS))
                    exponent, first = uint64(0), at
                    exponent, at = _digits(text, at, exponent)
                    if not 0 < at - first <= 3:
                        return -1
                    power += sign * np.int64(exponent)
                if abs(power) >= len(_POWERS) or (
                    exact and (abs(power) > 22 or whole >> uint64(53))
                ):
                    return -1
                if digits:
                    value = whole / _POWERS[-power] if power < 0 else whole * _POWERS[power]
                elif at == opening and separator != _SPACE:
                    value = np.nan
                else:
                    return -1
                out[targets[column], row] = value * (1 - 2 * negative)
            if column == last:
                while text[at] == _RETURN or text[at] == _SPACE:
                    at += one
            if text[at] != (_NEWLINE if column == last else separator):
                return -1
            at += one
        row += 1
    return row


@njit(inline="always")
def _digits(text: np.ndarray, at: np.uint64, whole: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Append the digits at this place to a whole number. Return it, and the place after them."""
    while True:
        digit = uint64(text[at]) - uint64(_ZERO)
        if digit > uint64(9):
            return whole, at
        whole = whole * uint64(10) + digit
        at += uint64(1)


@njit(inline="always")
def _significant(text: np.ndarray, first: np.uint64, stop: np.uint64) -> int:
    count = 0
    for byte in text[first:stop]:
        count += _ZERO + (count == 0) <= byte <= _ZERO + 9
    return count
