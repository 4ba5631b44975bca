"""Continuing a signal past its ends, so that a filter neither rings nor drifts there."""

import math

import numpy as np

ORDER = 32  # A predictor of this order can continue half as many tones.
STEPS = 128  # At most this many steps are predicted, so a longer extension takes longer steps.
MEMORY = 256  # A sample's weight in the fit falls by a factor e over this many.


def extended(x: np.ndarray, pad: int) -> np.ndarray:
    """Return x with `pad` more samples at each end, which continue its tones and fade to its mean.

    This is linear prediction by Burg's method. A slow tone needs a predictor that reaches far
    back, so one that predicts from every d-th sample serves each of the d phases.
    """
    mean, stride = x.mean(), math.ceil(pad / STEPS)
    order, memory = min(ORDER, len(x) // stride // 3), max(MEMORY / stride, 1)
    steps = min(len(x) // stride, order + math.ceil(4 * memory))
    ends = np.array([x[: steps * stride][::-1], x[len(x) - steps * stride :]]) - mean
    ends = ends.reshape(2, steps, stride) / (scale := np.abs(ends).max(initial=0) or 1.0)
    # The latest samples count most, so that a line whose frequency moves is continued as it ends.
    weights = _burg(ends, order, np.exp(np.arange(-steps, 0) / memory))[:, None, ::-1]
    rows = np.concatenate([ends[:, steps - order :], np.empty((2, -(-pad // stride), stride))], 1)
    for step in range(order, rows.shape[1]):
        rows[:, step] = (weights @ rows[:, step - order : step])[:, 0]
    fade = np.sin(np.pi / 2 * np.minimum(np.linspace(2, 0, pad), 1)) ** 2
    before, after = mean + scale * fade * rows[:, order:].reshape(2, -1)[:, :pad]
    return np.concatenate([before[::-1], x, after])


def _burg(series: np.ndarray, order: int, emphasis: np.ndarray) -> np.ndarray:
    """Return each end's weights for the past values, latest first, from ends × steps × phases.

    Each step's error counts by its `emphasis`.
    """
    forward = backward = series
    weights = np.zeros((len(series), 0))
    for _ in range(order):
        forward, backward, emphasis = forward[:, 1:], backward[:, :-1], emphasis[1:]
        power = (np.vecdot(forward, forward) + np.vecdot(backward, backward)) @ emphasis
        # The small term stops a perfect prediction from going on to fit its rounding errors.
        k = (2 * np.vecdot(forward, backward) @ emphasis / (power + 1e-14))[:, None]
        weights = np.hstack([weights - k * weights[:, ::-1], k])
        forward, backward = forward - k[..., None] * backward, backward - k[..., None] * forward
    return weights
