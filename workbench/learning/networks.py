"""Keras networks as scikit-learn classifiers of raw windows, and the field's usual one.

XLA compiles a training step once for each design of network, and every later fit reuses it.
"""

import random
import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from workbench.errors import WorkbenchError
from workbench.learning.autoencoder import import_tensorflow

__all__ = ["NetworkClassifier", "wide_kernel_cnn"]

_TRAINERS: dict[str, Callable[..., None]] = {}
MOST_TRAINERS = 8


def wide_kernel_cnn(shape: tuple[int, int], classes: int) -> Any:
    """Return the WDCNN of Zhang, Peng, Li, Chen and Zhang (2017), for time × channels.

    Its first kernels are wide, and act as a bank of band filters. The later ones are narrow.
    """
    keras = import_tensorflow().keras
    layers, network = keras.layers, keras.Sequential([keras.Input(shape)])
    for kernels, width, stride in [(16, 64, 16), (32, 3, 1), (64, 3, 1), (64, 3, 1), (64, 3, 1)]:
        network.add(layers.Conv1D(kernels, width, stride, padding="same"))
        network.add(layers.BatchNormalization(momentum=0.9))
        network.add(layers.ReLU())
        network.add(layers.MaxPooling1D(2, padding="same"))
    network.add(layers.Flatten())
    network.add(layers.Dense(100))
    network.add(layers.BatchNormalization(momentum=0.9))
    network.add(layers.ReLU())
    network.add(layers.Dense(classes, "softmax"))
    return network


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """Classify windows, given as rows × channels × time, by a Keras network that Adam trains.

    Each channel is standardized by the training windows. Fitting gives the Keras `network_`.

    Parameters
    ----------
    network
        A function such as `wide_kernel_cnn`, from a window's shape and the number of classes to a
        Keras model. Or such a model, which is trained anew from random weights.
    epochs, batch_size, learning_rate
        As in Keras.
    random_state
        Fixes the first weights and the batches.
    """

    def __init__(
        self,
        network: Any = wide_kernel_cnn,
        *,
        epochs: int = 20,
        batch_size: int = 32,
        learning_rate: float = 0.001,
        random_state: int | None = 0,
    ):
        self.network = network
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = len(getattr(self.network, "input_shape", ())) != 2
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train a new network."""
        keras, windows = import_tensorflow().keras, _windows(X)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.mean_ = windows.mean(axis=(0, 2), keepdims=True)
        self.scale_ = windows.std(axis=(0, 2), keepdims=True) + np.float32(1e-20)
        seed, state = check_random_state(self.random_state).randint(2**31 - 1), random.getstate()
        random.seed(seed)  # Keras takes its seeds from there.
        try:
            if isinstance(self.network, keras.Model):
                self.network_ = keras.models.clone_model(self.network)
            else:
                self.network_ = self.network(windows.shape[:0:-1], len(self.classes_))
        finally:
            random.setstate(state)
        inputs, rng = self._inputs(windows), np.random.default_rng(seed)
        if (outputs := _probabilities(self.network_, inputs[:1]).shape[1]) < len(self.classes_):
            raise WorkbenchError(
                f"The network has {outputs} outputs, for {len(self.classes_)} classes."
            )
        # Every batch is full, so that one compiled step serves for all.
        order = np.concatenate([rng.permutation(len(codes)) for _ in range(self.epochs)])
        order = np.resize(order, (-(-len(order) // self.batch_size), self.batch_size))
        _trainer(self.network_)(self.network_, inputs, codes, order, self.learning_rate)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each window's probability of each of `classes_`."""
        check_is_fitted(self)
        inputs = self._inputs(_windows(X))
        parts = np.array_split(inputs, inputs.size // 2**20 + 1)
        shares = np.vstack([_probabilities(self.network_, part) for part in parts if len(part)])
        shares = shares[:, : len(self.classes_)]
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each window's likeliest class."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _inputs(self, windows: np.ndarray) -> np.ndarray:
        """Return the standardized windows in the shape that the network takes."""
        scaled = (windows - self.mean_) / self.scale_
        shape = self.network_.input_shape[1:] if self.network_.built else ()
        if scaled.shape[1:] == shape:
            return scaled
        return scaled.transpose(0, 2, 1)[..., 0] if len(shape) == 1 else scaled.transpose(0, 2, 1)


def _windows(X: ArrayLike) -> np.ndarray:
    """Return rows × channels × time. A table's columns count as one channel's samples."""
    windows = check_array(X, allow_nd=True, dtype=np.float32)
    return windows[:, None] if windows.ndim == 2 else windows


def _probabilities(network: Any, inputs: Any, *, training: bool = False) -> Any:
    """Return a probability for each class, from a last layer of either kind or of logits."""
    ops, last = import_tensorflow().keras.ops, network.layers[-1]
    outputs = network(inputs, training=training)
    squashing = getattr(last, "activation", type(last)).__name__.lower()
    if squashing not in ("softmax", "sigmoid"):
        outputs = ops.softmax(outputs) if outputs.shape[1] > 1 else ops.sigmoid(outputs)
    return outputs if outputs.shape[1] > 1 else ops.hstack([1 - outputs, outputs])


def _trainer(network: Any) -> Callable[..., None]:
    """Return the function that trains any network of this design."""
    # Keras numbers its layers and tensors across all networks, so those numbers are taken out.
    numbers: dict[str, int] = {}
    design = re.sub(
        r"(?<=')[a-z][a-z0-9_]*_\d+(?=')|(?<='name': ')\w+|(?<='shared_object_id': )\d+",
        lambda name: str(numbers.setdefault(name[0], len(numbers))),
        str(network.get_config()),
    )
    if design not in _TRAINERS:
        if len(_TRAINERS) >= MOST_TRAINERS:
            _TRAINERS.clear()
        _TRAINERS[design] = _compiled(network)
    return _TRAINERS[design]


def _compiled(design: Any) -> Callable[..., None]:
    tf = import_tensorflow()
    model, adam = tf.keras.models.clone_model(design), tf.keras.optimizers.Adam()
    adam.build(model.trainable_variables)

    @tf.function(jit_compile=True, autograph=False)
    def step(inputs: Any, codes: Any) -> None:
        with tf.GradientTape() as tape:
            said = _probabilities(model, inputs, training=True)
            loss = tf.keras.losses.sparse_categorical_crossentropy(codes, said)
            loss = tf.reduce_mean(loss) + sum(model.losses)
        adam.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    def train(network: Any, inputs: Any, codes: Any, batches: np.ndarray, rate: float) -> None:
        for variable, given in zip(model.variables, network.variables, strict=True):
            variable.assign(given)
        for variable in adam.variables:
            variable.assign(tf.zeros_like(variable))
        adam.learning_rate = rate
        for batch in batches:
            step(inputs[batch], codes[batch])
        network.set_weights(model.get_weights())

    return train
