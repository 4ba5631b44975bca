"""A fitted model, and the one file that keeps it: a zip holding `model.json`."""

import json
import os
import platform
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from workbench.errors import WorkbenchError
from workbench.methods import get_method
from workbench.support.files import replacing
from workbench.verdicts import GRADES

__all__ = ["Model", "load_model", "versions"]

FORMAT_VERSION = 3
MAX_BYTES = 256 * 2**20  # A model may unpack to this size.
_MEMBER = "model.json"
_LIBRARIES = (
    *("fault-workbench", "numpy", "scipy", "pandas", "scikit-learn", "tensorflow"),
    *("tensorflow-cpu", "minisom", "EMD-signal", "numba", "hvplot", "bokeh", "papermill"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` learned, with a record of how. `diagnose` takes it, or the file it saves."""

    method: str
    recipe: str
    seed: int
    settings: dict[str, Any]
    features: dict[str, dict[str, Any]]  # each one's unit and training range
    labels: dict[str, str]  # each label as it was given, and as it was read
    ignored: list[str]  # the table's columns that it could have used, and does not
    screened: dict[str, str]  # the files left out, and why
    versions: dict[str, str]
    estimator: Any  # the method's own

    def __repr__(self) -> str:
        defaults = vars(get_method(self.method).settings())
        changed = [f"{k}={v!r}" for k, v in self.settings.items() if v != defaults.get(k)]
        lines = [
            f"<Model of {self.method}: {self.recipe} recipe, seed {self.seed}",
            f"{len(self.features)} features, and {len(self.screened)} files left out",
            f"Settings: {', '.join(changed) or 'the defaults'}",
            self.label_readings(),
            self.summary,
        ]
        return "\n ".join(filter(None, lines)) + ">"

    @property
    def summary(self) -> str:
        """What the method found as it fitted, such as how it did on held-out data."""
        return getattr(self.estimator, "summary_", "")

    def label_readings(self) -> str:
        """Say how each label was read, or return "" if there was none."""
        said = []
        for label, meaning in self.labels.items():
            unknown = "a fault of unknown grade" if meaning else "no label"
            said.append(f"{label!r} as {meaning if meaning in GRADES else unknown}")
        return f"Labels were read: {', '.join(said)}." if said else ""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model whole or not at all. Only an older model is ever replaced."""
        if Path(path).exists() and not _holds_model(path):
            raise WorkbenchError(f"{path} exists and is not a model; choose another name.")
        try:
            text = json.dumps(_plain(self) | {"format_version": FORMAT_VERSION})
        except TypeError as error:
            raise WorkbenchError(
                f"The model cannot be saved ({error}); keep only numbers, text and arrays in it."
            ) from error
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MEMBER, text)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` or `workbench fit` wrote. Opening runs no code from it."""
    if not Path(path).is_file():
        raise WorkbenchError(f"There is no model file {path}; make one with `workbench fit`.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(_MEMBER).file_size > MAX_BYTES:
                raise WorkbenchError(
                    f"{path} unpacks to over {MAX_BYTES >> 20} MB, more than any model; "
                    "give a file that `workbench fit` wrote."
                )
            record = json.loads(archive.read(_MEMBER), object_hook=_array)
        if (version := record.pop("format_version")) > FORMAT_VERSION:
            raise WorkbenchError(
                f"{path} has model format {version}, and this workbench reads up to "
                f"{FORMAT_VERSION}; upgrade workbench."
            )
        method = get_method(record["method"])
        if version < FORMAT_VERSION:
            record = {"labels": {}, "ignored": []} | record
            record["estimator"] = method.upgrade(record["estimator"], version)
        return Model(**record | {"estimator": _built(method.estimator, record["estimator"])})
    except WorkbenchError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, LookupError,
            TypeError, ValueError, AttributeError) as error:  # fmt: skip
        raise WorkbenchError(
            f"{path} is damaged or is not a workbench model ({error}); "
            "copy it again or make a new one with `workbench fit`."
        ) from error


def _holds_model(path: str | os.PathLike[str]) -> bool:
    """Whether the file is empty, a model, or the beginning of one that was cut off."""
    if not zipfile.is_zipfile(path):
        with Path(path).open("rb") as file:
            opening = file.read(64)
        # A zip's first header has the length of its member's name at byte 26, and the name at 30.
        return not opening or opening[26:40] == b"\x0a\0\0\0" + _MEMBER.encode()
    with zipfile.ZipFile(path) as archive:
        if archive.namelist() != [_MEMBER]:
            return False
        with archive.open(_MEMBER) as member:
            return b'"estimator"' in member.read(MAX_BYTES)


def _plain(value: Any) -> Any:
    """Return dataclasses, named tuples and arrays as JSON values."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.ndarray):
        return {"$array": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
    return value.item() if isinstance(value, np.generic) else value


def _built(kind: Any, value: Any) -> Any:
    """Undo `_plain`. Only the classes that the type annotations name are ever made."""
    origin, parts = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin is UnionType:
        return _built(next(part for part in parts if part is not NoneType), value)
    if origin is dict:
        return {name: _built(parts[1], part) for name, part in value.items()}
    if origin in (list, tuple):
        return origin(_built(parts[0], part) for part in value)
    if isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields")):
        kinds = get_type_hints(kind)
        return kind(**{name: _built(kinds[name], part) for name, part in value.items()})
    return value


def _array(value: dict[str, Any]) -> Any:
    if "$array" not in value:
        return value
    return np.array(value["$array"], dtype=value["dtype"]).reshape(value["shape"])


def versions() -> dict[str, str]:
    """Return the version of Python and of each installed library that shapes a result."""
    return {"python": platform.python_version(), **_installed()}


@cache
def _installed() -> dict[str, str]:
    return {name: d.version for name in _LIBRARIES for d in metadata.distributions(name=name)}
