"""The native engine: numba kernels that sift modes and combine trials.

The sifting is written once, and compiled for the precision of the workspace that it is given.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types

_compile: Any = njit  # numba's annotations leave out some of its options
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

intrinsic: Any = extending.intrinsic  # its annotation keeps the first argument, which it drops
Pointer = Any
Ends = tuple[tuple[int, int], tuple[int, int]]  # each envelope's first and last knots
WORD = 64  # samples compared at once, one bit each
LINE = 64  # bytes in a line of the cache, and in the widest vectors
STROKE = 16  # samples of a cubic drawn at once

MIRRORED = 4  # extrema added past each end, two for each envelope

# A knot's pull on its spline falls to about a quarter, and at worst a half, at each knot between.
# Past this many knots of the two envelopes together, it is lost in the rounding of each precision.
REACH: dict[type, int] = {np.float32: 32, np.float64: 128}
TILE = 512  # knots whose splines are solved at once, so that the work stays in the cache
PAD = REACH[np.float64] // 2  # zeros before each row of the scratch array
ROOM = PAD + TILE + 2 * REACH[np.float64] + STROKE  # the length of such a row
ROWS = 13  # three for the spans, three for the system and three for its copy, four for the cubics

MARGIN = WORD + STROKE  # spare samples and knots at the end, which vectors run into
ROUNDING = 1e-9  # a mode with less range than this is the rounding error of a straight line

# A mode that the noise explains to within this share of its variance is nothing but noise.
ALL_NOISE = 1e-12


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing, so counts no references."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False, "fastmath": {"contract"}}
    return _compile(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL, and may reorder its sums.

    Numba caches it beside the source or, in a read-only install, in the user's cache folder.
    """
    options = _OPTIONS | {"nogil": True, "fastmath": {"contract", "reassoc"}}
    try:
        return _compile(cache=True, **options)(function)
    except RuntimeError:  # neither folder can be written
        return _compile(**options)(function)


# The few operations that numba cannot express, written as LLVM instructions.
#
# The vectors are LLVM's generic ones, which it maps to AVX-512, AVX2, NEON or plain arithmetic.
# Kernels index through pointers, which spares every access numba's test for a negative index.
# Nothing here checks bounds: `workspace` leaves the margins that these operations run into.


@intrinsic
def pointer(_: Any, array: Any, offset: Any) -> Any:
    """Point `offset` items into a contiguous array, or past another pointer."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), build


@intrinsic
def like(_: Any, values: Any, number: Any) -> Any:
    """Return a number in the precision of `values`. Numba would widen any sum that mixed them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[1], number, values.dtype)

    return values.dtype(values, number), build


@intrinsic
def steps(_: Any, values: Any) -> Any:
    """Return two words, whose bit i says that values[i + 1] is above, or equal to, values[i].

    Only noisy signals come in single precision. Their ties are rounding, and are not reported.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        this, following = (
            builder.load(_vector_at(builder, arguments[0], offset, WORD), align=4)
            for offset in (0, 1)
        )
        rises, ties = (
            builder.bitcast(builder.fcmp_ordered(test, following, this), ir.IntType(WORD))
            for test in (">", "==")
        )
        if values.dtype == types.float32:
            ties = ir.IntType(WORD)(0)
        return context.make_tuple(builder, signature.return_type, [rises, ties])

    return types.UniTuple(types.int64, 2)(values), build


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of a word's lowest set bit, or WORD if it has none."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), build


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of a word's set bits."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), build


@intrinsic
def subtract_cubic(_: Any, values: Any, out: Any, first: Any, coefficients: Any) -> Any:
    """Write STROKE values, less a cubic at the whole numbers from `first`. Highest power first."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(arguments[2].type, STROKE)

        def spread(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), STROKE)(None))

        at = builder.fadd(spread(arguments[2]), vector([*map(float, range(STROKE))]))
        cubic, *others = (spread(builder.extract_value(arguments[3], i)) for i in range(4))
        for coefficient in others:
            product = builder.fmul(cubic, at, flags=["contract"])
            cubic = builder.fadd(product, coefficient, flags=["contract"])
        given = builder.load(_vector_at(builder, arguments[0], 0, STROKE), align=4)
        target = _vector_at(builder, arguments[1], 0, STROKE)
        builder.store(builder.fsub(given, cubic), target, align=4)

    return types.void(values, out, values.dtype, types.UniTuple(values.dtype, 4)), build


def _vector_at(builder: Any, start: Any, offset: int, length: int) -> Any:
    address = builder.gep(start, [ir.IntType(64)(offset)])
    return builder.bitcast(address, ir.VectorType(start.type.pointee, length).as_pointer())


# Finding a signal's extrema, with PyEMD's conventions, and carrying them to its ends.
#
# Maxima and minima alternate, so one list holds both: its even entries belong to one envelope and
# its odd entries to the other. The knots that are added past the ends keep to that order.


@inner
def find_extrema(signal: Pointer, samples: int, x: Pointer, y: Pointer) -> int:
    """List the positions `x` and values `y` of the extrema, and return how many there are."""
    count = 0
    rose = 1 if signal[1] > signal[0] else 0
    for start in range(0, samples - 1, WORD):
        rises, ties = steps(pointer(signal, start))
        inside = -1 if samples - 1 - start >= WORD else (1 << (samples - 1 - start)) - 1
        if ties & inside:
            return _find_among_plateaus(signal, samples, x, y)
        turns = (rises ^ (rises << 1 | rose)) & inside
        rose = rises >> (WORD - 1) & 1
        k, count = count, count + count_bits(turns)
        while k < count:
            for _ in range(8):  # too many does no harm, and a loop's end is costly to guess
                position = start + lowest_bit(turns)
                x[k], y[k] = position, signal[position]
                turns &= turns - 1
                k += 1
    return count


@inner
def _find_among_plateaus(signal: Pointer, samples: int, x: Pointer, y: Pointer) -> int:
    """A flat top counts once, at its middle, rounded to an even position.

    Two habits of PyEMD are kept so that quantized data gives its modes: a plateau from sample 0
    is entered by the signal's last step, and a plateau from sample 1 is passed over.
    """
    count = first = 0
    entry = signal[samples - 1] - signal[samples - 2] if signal[0] == signal[1] else 0.0
    for last in range(samples - 1):
        step = signal[last + 1] - signal[last]
        if step != 0:
            middle = (first + last) >> 1
            x[count], y[count] = middle + ((first + last) & middle & 1), signal[last]
            count += (entry * step < 0) & ((first != 1) | (last == 1))
            entry, first = step, last + 1
    return count


@inner
def mirror(signal: Pointer, edge: int, count: int, parity: int, x: Pointer, y: Pointer) -> int:
    """Add one envelope's knots past the end sample `edge`, and return how many.

    `x` and `y` point at the extremum nearest that end. The envelope is the one through that
    extremum if `parity` is 0, and the other if it is 1.
    """
    inward = 1 if edge == 0 else -1
    axis, first, stop, added = edge, parity, min(MIRRORED, count), 0
    if (signal[edge] - y[inward]) * (y[0] - y[inward]) <= 0:
        # The end sample lies beyond the other envelope, and so becomes one of its knots.
        stop = MIRRORED - 1
        if parity:
            x[-inward], y[-inward], added = edge, signal[edge], 1
    elif (2 * x[0] - x[inward * (min(MIRRORED, count - 1) - 1)] - edge) * inward <= 0:
        # Mirrored about the nearest extremum, both envelopes reach the end.
        axis, first, stop = x[0], 2 - parity, min(MIRRORED + 1, count)
    for number in range(first, stop, 2):
        added += 1
        k = inward * (parity - 2 * added)
        x[k], y[k] = 2 * axis - x[inward * number], y[inward * number]
    return added


@inner
def extend(signal: Pointer, edge: int, count: int, parity: int, x: Pointer, y: Pointer) -> int:
    """Add a knot at the end sample `edge`, as Wu and Huang's EEMD does, and return how many.

    It lies on the line through the envelope's nearest two extrema, unless the sample is farther
    out. The arguments are those of `mirror`.
    """
    inward = 1 if edge == 0 else -1
    k, near, far = inward * (parity - 2), inward * parity, inward * (parity + 2)
    if count > parity and x[near] == edge:
        return 0
    x[k], y[k] = edge, signal[edge]
    if count > parity + 2:
        line = y[near] + (y[far] - y[near]) / (x[far] - x[near]) * (edge - x[near])
        if (line - signal[edge]) * (y[near] - y[near + inward]) > 0:
            y[k] = line
    return 1


@inner
def add_ends(
    signal: Pointer, samples: int, x: Pointer, y: Pointer, count: int, mirrored: bool, parity: int
) -> tuple[int, int]:
    """Add knots past both ends to the even extrema, or the odd. Return the first and the last."""
    start, end, end_parity = np.int64(0), samples - 1, (count - 1 - parity) & 1
    end_x, end_y = pointer(x, count - 1), pointer(y, count - 1)
    if mirrored:
        before = mirror(signal, start, count, parity, x, y)
        after = mirror(signal, end, count, end_parity, end_x, end_y)
    else:
        before = extend(signal, start, count, parity, x, y)
        after = extend(signal, end, count, end_parity, end_x, end_y)
    return parity - 2 * before, count - 1 - end_parity + 2 * after


# The two envelopes, each a cubic spline through every second knot of the list, and their mean.
#
# With c a sixth of the second derivative at a knot, and w and s the width and slope of the span
# from it to its envelope's next, each inner knot k gives one row of a linear system:
#
#     w[k-2] c[k-2] + 2 (w[k-2] + w[k]) c[k] + w[k] c[k+2] = s[k] - s[k-2]
#
# The ends are not-a-knot. Three knots give a parabola or, as in PyEMD, a `natural` spline.
# A row is stored as c[k] = curve[k] + before[k] c[k-2] + after[k] c[k+2], in three scratch rows.
# No loop over the knots waits on its previous step, so the compiler makes vectors of each.


@inner
def solve_splines(
    x: Pointer, y: Pointer, knots: int, ends: Ends, natural: bool, reach: int, spans: Pointer
) -> Pointer:
    """Return c at each knot. Fill the three rows of `spans` with w, 1 / w and s.

    Where an envelope's end lies outside the knots given, the `reach` nearest values are wrong.
    """
    width, inverse, slope = _three_rows(spans)
    system, spare = pointer(spans, 3 * ROOM), pointer(spans, 6 * ROOM)
    before, after, curve = _three_rows(system)
    one, half, padded = like(y, 1), like(y, 0.5), _whole_strokes(knots)
    for k in range(padded):
        span = like(y, np.int32(x[k + 2] - x[k]))
        width[k], inverse[k], slope[k] = span, one / span, (y[k + 2] - y[k]) * (one / span)
    for k in range(padded):
        scale = half / (width[k - 2] + width[k])
        inside = (k >= 2) & (k < knots - 2)
        row = -width[k - 2] * scale, -width[k] * scale, (slope[k] - slope[k - 2]) * scale
        before[k], after[k], curve[k] = row if inside else (like(y, 0), like(y, 0), like(y, 0))
    for head, tail in ends:
        _set_end_rows(system, width, knots, head, tail, natural)

    apart = 2
    while apart < min(reach, knots):
        _reduce(system, spare, padded, apart)
        system, spare, apart = spare, system, 2 * apart

    curve = pointer(system, 2 * ROOM)
    for head, tail in ends:
        if tail - head == 4 and not natural:
            curve[head] = curve[tail] = curve[head + 2]
        if tail - head > 4 and head >= 0:
            rise = (curve[head + 2] - curve[head + 4]) * inverse[head + 2]
            curve[head] = curve[head + 2] + rise * width[head]
        if tail - head > 4 and tail < knots:
            rise = (curve[tail - 2] - curve[tail - 4]) * inverse[tail - 4]
            curve[tail] = curve[tail - 2] + rise * width[tail - 2]
    return curve


@inner
def _set_end_rows(
    system: Pointer, width: Pointer, knots: int, head: int, tail: int, natural: bool
) -> None:
    """Take an envelope's first and last knots, and the unused places past them, out of the rows."""
    before, after, curve = _three_rows(system)
    for k in range(head, -1, -2):
        before[k] = after[k] = curve[k] = 0
    for k in range(tail, knots, 2):
        before[k] = after[k] = curve[k] = 0
    if tail - head == 4:
        before[head + 2] = after[head + 2] = 0
        curve[head + 2] *= 1 if natural else 2 / 3
    if tail - head > 4 and head >= 0:
        k, outer, near = head + 2, width[head], width[head + 2]
        before[k], after[k] = 0, (outer - near) / (outer + 2 * near)
        curve[k] *= 2 * near / (outer + 2 * near)
    if tail - head > 4 and tail < knots:
        k, outer, near = tail - 2, width[tail - 2], width[tail - 4]
        after[k], before[k] = 0, (outer - near) / (outer + 2 * near)
        curve[k] *= 2 * near / (outer + 2 * near)


@inner
def _reduce(system: Pointer, reduced: Pointer, knots: int, apart: int) -> None:
    """Take one step of parallel cyclic reduction.

    Each row ties its knot to the two that are `apart` from it. Putting in their rows ties it,
    far more weakly, to the two that are twice as far.
    """
    before, after, curve = _three_rows(system)
    new_before, new_after, new_curve = _three_rows(reduced)
    one = like(system, 1)
    for k in range(knots):
        left, right = k - apart, k + apart
        scale = one / (one - before[k] * after[left] - after[k] * before[right])
        new_before[k], new_after[k], new_curve[k] = (
            scale * before[k] * before[left],
            scale * after[k] * after[right],
            scale * (curve[k] + before[k] * curve[left] + after[k] * curve[right]),
        )


@inner
def mean_cubics(
    x: Pointer, y: Pointer, curve: Pointer, spans: Pointer, count: int, cubics: Pointer
) -> None:
    """Fill the four rows of `cubics` with the envelopes' mean from each knot to the next.

    Knot k starts a span of its own envelope, and lies `past` the start of one of the other's.
    """
    width, inverse, slope = _three_rows(spans)
    half, two, three = like(y, 0.5), like(y, 2), like(y, 3)
    for k in range(_whole_strokes(count)):
        own_cube = (curve[k + 2] - curve[k]) * inverse[k]
        own_square = three * curve[k]
        own_rise = slope[k] - width[k] * (two * curve[k] + curve[k + 2])
        cube = (curve[k + 1] - curve[k - 1]) * inverse[k - 1]
        square = three * curve[k - 1]
        rise = slope[k - 1] - width[k - 1] * (two * curve[k - 1] + curve[k + 1])
        past = like(y, np.int32(x[k] - x[k - 1]))
        value = y[k] + y[k - 1] + past * (rise + past * (square + past * cube))
        rise += past * (two * square + three * cube * past)
        square += three * cube * past
        cubics[k] = half * (own_cube + cube)
        cubics[k + ROOM] = half * (own_square + square)
        cubics[k + 2 * ROOM] = half * (own_rise + rise)
        cubics[k + 3 * ROOM] = half * value


@inner
def subtract_cubics(
    signal: Pointer, out: Pointer, samples: int, x: Pointer, count: int, cubics: Pointer
) -> None:
    """Write the signal less each knot's cubic. The next one draws over a stroke that runs on."""
    at = max(x[0], 0)
    offset = like(signal, at - x[0])
    for k in range(count):
        cubic = (cubics[k], cubics[k + ROOM], cubics[k + 2 * ROOM], cubics[k + 3 * ROOM])
        end = min(x[k + 1], samples - 1)
        subtract_cubic(pointer(signal, at), pointer(out, at), offset, cubic)
        while at + STROKE <= end:
            at += STROKE
            offset += like(signal, STROKE)
            subtract_cubic(pointer(signal, at), pointer(out, at), offset, cubic)
        at, offset = end, like(signal, 0)


@inner
def _three_rows(scratch: Pointer) -> tuple[Pointer, Pointer, Pointer]:
    return scratch, pointer(scratch, ROOM), pointer(scratch, 2 * ROOM)


@inner
def _whole_strokes(count: int) -> int:
    """Round a count up, so that a loop ends on a whole vector."""
    return (count + STROKE - 1) & -STROKE


# The native engine: sifting one mode out of each row, with vectors along time.
#
# A constant argument is written `np.int64(0)`, or numba would compile the callee again for it.


def workspace(samples: int, precision: type) -> tuple[Any, ...]:
    """Return the last arguments of `sift_rows`, for rows of this length."""

    def zeros(count: int, kind: type) -> np.ndarray:
        block: np.ndarray = np.zeros(count + LINE, kind)
        return block[-block.ctypes.data % LINE // block.itemsize :][:count]

    signal, spare, knot_y = (zeros(samples + MARGIN, precision) for _ in range(3))
    knot_x, scratch = zeros(samples + MARGIN, np.int32), zeros(ROWS * ROOM, precision)
    return REACH[precision], signal, spare, knot_x, knot_y, scratch


@kernel
def sift_rows(
    rests: np.ndarray,
    modes: np.ndarray,
    most: int,
    steady: int,
    least_range: float,
    mirrored: bool,
    reach: int,
    one_copy: np.ndarray,
    other_copy: np.ndarray,
    knot_x: np.ndarray,
    knot_y: np.ndarray,
    scratch: np.ndarray,
) -> bool:
    """Move each row's fastest mode from `rests` to `modes`, and return whether any had one.

    A mode takes `most` sifts, or fewer if it looks like a mode for `steady` (unless 0) in a row.
    Ends that are not `mirrored` are extended, and can be sifted with any number of extrema.
    """
    rows, samples = rests.shape
    signal, spare = pointer(one_copy, 0), pointer(other_copy, 0)
    x, y = pointer(knot_x, MIRRORED), pointer(knot_y, MIRRORED)
    any_found = False
    for row in range(rows):
        rest, mode = pointer(rests, row * samples), pointer(modes, row * samples)
        for i in range(samples):
            signal[i] = rest[i]
        found = _spans(signal, samples, least_range)
        streak = 0
        for done in range(most if found else 0):
            count = find_extrema(signal, samples, x, y)
            if mirrored and count < 3:
                found = False
                break
            if steady and done > 1:
                streak = streak + 1 if abs(count - _crossings(signal, samples)) < 2 else 0
                if streak == steady:
                    break
            _sift(signal, spare, samples, x, y, count, mirrored, reach, pointer(scratch, PAD))
            signal, spare = spare, signal
        found = found and _spans(signal, samples, ROUNDING)
        for i in range(samples):
            mode[i] = taken = signal[i] if found else 0.0
            rest[i] -= taken
        any_found |= found
    return any_found


@inner
def _sift(
    signal: Pointer,
    out: Pointer,
    samples: int,
    x: Pointer,
    y: Pointer,
    count: int,
    mirrored: bool,
    reach: int,
    scratch: Pointer,
) -> None:
    """Write the signal less the mean of its envelopes, a tile of knots at a time."""
    even = add_ends(signal, samples, x, y, count, mirrored, np.int64(0))
    odd = add_ends(signal, samples, x, y, count, mirrored, np.int64(1))
    first, last = 0, count - 1  # these become the nearest knots at or past the ends
    while x[first] > 0:
        first -= 1
    while x[last] < samples - 1:
        last += 1
    cubics = pointer(scratch, 9 * ROOM)
    for start in range(first, last, TILE):
        size = min(TILE, last - start)
        low = max(start - reach, min(even[0], odd[0]))
        knots = min(start + size + reach, max(even[1], odd[1]) + 1) - low
        ends = (even[0] - low, even[1] - low), (odd[0] - low, odd[1] - low)
        curve = solve_splines(
            pointer(x, low), pointer(y, low), knots, ends, mirrored, reach, scratch
        )
        curve, spans = pointer(curve, start - low), pointer(scratch, start - low)
        mean_cubics(pointer(x, start), pointer(y, start), curve, spans, size, cubics)
        subtract_cubics(signal, out, samples, pointer(x, start), size, cubics)


@inner
def _spans(signal: Pointer, samples: int, least_range: float) -> bool:
    low = high = signal[0]
    for i in range(samples):
        low, high = min(low, signal[i]), max(high, signal[i])
        if high - low >= least_range:
            return True
    return False


@inner
def _crossings(signal: Pointer, samples: int) -> int:
    """Count changes of sign, and each run of zeros once."""
    count = 1 if signal[0] == 0 else 0
    for i in range(samples - 1):
        count += (signal[i] * signal[i + 1] < 0) | ((signal[i] != 0) & (signal[i + 1] == 0))
    return count


@kernel
def draw_normal(random: np.random.Generator, out: np.ndarray) -> None:
    """Fill an array with the very numbers of `random.standard_normal`, in half NumPy's time."""
    for i in range(len(out)):
        out[i] = random.standard_normal()


@kernel
def add_rows(total: np.ndarray, modes: np.ndarray, scale: float) -> None:
    """Add each row, scaled and cut to whole numbers, to the integers in `total`."""
    for row in range(len(modes)):
        for i in range(len(total)):
            total[i] += int(modes[row, i] * scale)


@kernel
def remove_noise(modes: np.ndarray, noises: np.ndarray) -> None:
    """Replace each mode by its signal source, as JADE separates it from that row of `noises`.

    This is `jade` in closed form, since two channels need only one rotation. They are whitened to
    u, the noise, and v, the part of the mode that is uncorrelated with it. The rotation is within
    45°, so the source that comes from v is the one less correlated with the noise.
    """
    rows, samples = modes.shape
    for row in range(rows):
        mode_mean = noise_mean = mode_power = noise_power = shared = 0.0
        for i in range(samples):
            mode, noise = modes[row, i], noises[row, i]
            mode_mean += mode
            noise_mean += noise
            mode_power += mode * mode
            noise_power += noise * noise
            shared += mode * noise
        mode_mean, noise_mean = mode_mean / samples, noise_mean / samples
        mode_power = mode_power / samples - mode_mean * mode_mean
        noise_power = noise_power / samples - noise_mean * noise_mean
        if noise_power <= 0:
            continue
        leak = (shared / samples - mode_mean * noise_mean) / noise_power
        own_power = mode_power - leak * leak * noise_power
        of_mode = of_noise = 0.0
        if own_power > ALL_NOISE * mode_power > 0:
            to_u, to_v = 1 / math.sqrt(noise_power), 1 / math.sqrt(own_power)
            uuuu = uuuv = uuvv = uvvv = vvvv = 0.0
            for i in range(samples):
                noise = noises[row, i] - noise_mean
                u, v = noise * to_u, (modes[row, i] - mode_mean - leak * noise) * to_v
                uu, uv, vv = u * u, u * v, v * v
                uuuu += uu * uu
                uuuv += uu * uv
                uuvv += uv * uv
                uvvv += uv * vv
                vvvv += vv * vv
            # From moments to cumulants, each times the number of samples.
            uuuu, uuvv, vvvv = uuuu - 3 * samples, uuvv - samples, vvvv - 3 * samples
            on_u, on_v, on_uv = uuuu - uuvv, uuvv - vvvv, uuuv - uvvv
            on = on_u * on_u + on_v * on_v + 2 * on_uv * on_uv
            off = 4 * (uuuv * uuuv + uvvv * uvvv + 2 * uuvv * uuvv)
            both = 2 * (on_u * uuuv + on_v * uvvv + 2 * on_uv * uuvv)
            angle = math.atan2(2 * both, on - off) / 4
            cos, sin = math.cos(angle), math.sin(angle)
            # The source is v cos - u sin, and `fit` is the mode's least-squares weight on it.
            fit = cos / to_v - sin * leak / to_u
            of_mode, of_noise = fit * cos * to_v, -fit * (cos * to_v * leak + sin * to_u)
        for i in range(samples):
            modes[row, i] = of_mode * modes[row, i] + of_noise * noises[row, i]


@kernel
def settle(
    power: np.ndarray,
    gains: np.ndarray,
    centres: np.ndarray,
    rest: np.ndarray,
    alpha: float,
    limit: float,
    iterations: int,
) -> None:
    """Update VMD's gains and centres in place. `rest` is the gain that no mode has taken."""
    hz = np.arange(len(power)) / (2 * len(power))
    for _ in range(iterations):
        change = 0.0
        for mode in range(len(centres)):
            gain, centre = gains[mode], centres[mode]
            total = moment = 0.0
            for at in range(len(power)):
                left = rest[at] + gain[at]
                taken = left / (1 + alpha * (hz[at] - centre) ** 2)
                change += power[at] * (taken - gain[at]) ** 2
                gain[at], rest[at] = taken, left - taken
                total += power[at] * taken * taken
                moment += power[at] * taken * taken * hz[at]
            if total > 0:
                centres[mode] = moment / total
        if change <= limit:
            return
