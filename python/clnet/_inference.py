"""Running a trained model on named arrays."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _abi
from ._arrays import DTYPES, Array, converted, copied, described, numbers
from ._device import Choice, Device, Report
from ._graph_session import Schedule
from ._handles import Handle
from ._library import FilePath, check, choice, decoded, encoded, lib, seed_of


@dataclass(frozen=True)
class Port:
    """An input or output, as the model declares it."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None  # None for a free size, or for any number of axes
    optional: bool  # an input that has a value of its own in the model


def _ports(inference: object, count: Any, describe: Any) -> dict[str, Port]:
    ports = {}
    for index in range(count(inference)):
        port = _abi.Port()
        check(describe(inference, index, port))
        sizes = (None if size == _abi.FREE_SIZE else size for size in port.shape[: port.rank])
        shape = None if port.rank == _abi.ANY_RANK else tuple(sizes)
        ports[decoded(port.name)] = Port(DTYPES[port.type], shape, port.optional)
    return ports


class Session:
    """An ONNX model, or a trained model of layers, ready to be called on one device.

    The first call with new shapes compiles. Threads may share a session, and then take turns.
    """

    def __init__(
        self,
        model: FilePath,
        platform: Choice = None,
        device: Choice = None,
        *,
        seed: int = 0,
        schedule: Schedule = "auto",
    ) -> None:
        path = encoded(model)
        options = _abi.InferenceOptions(
            seed=seed_of(seed), schedule=choice("schedule", schedule, _abi.SCHEDULES)
        )
        self._device = Device(platform, device)
        self._handle = Handle("session", lib.inference_destroy, self._device)
        self._handle.create(lib.inference_load, self._device.handle.shared, path, options)
        self._scales_bytes = not lib.file_is_onnx(path)
        self.inputs = self._handle.use(
            _ports, lib.inference_input_count, lib.inference_describe_input
        )
        self.outputs = self._handle.use(
            _ports, lib.inference_output_count, lib.inference_describe_output
        )

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Returns every output by name, in the model's order, as arrays of the caller's own."""
        if not hasattr(inputs, "items"):
            example = ", ".join(f'"{name}": ...' for name in self.inputs)
            raise TypeError(f"run takes arrays by name, as in run({{{example}}})")
        arrays = {name: self._prepared(name, given) for name, given in inputs.items()}
        return self._handle.use(_run, arrays)

    def _prepared(self, name: str, given: ArrayLike) -> Array:
        place = f'input "{name}"'
        array = numbers(place, given)
        # The library refuses a name that it lacks.
        dtype = self.inputs[name].dtype if name in self.inputs else DTYPES[0]
        if self._scales_bytes and array.dtype == np.uint8:
            dtype = array.dtype
        return converted(place, array, dtype)

    @property
    def report(self) -> Report:
        """Totals over all calls so far, under the keys of `clnet-run --json`."""
        totals = _abi.Report()
        check(self._handle.use(lib.inference_report, totals))
        return self._device.report(totals)

    def close(self) -> None:
        """Frees the device's memory now, instead of when the session is collected."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _run(inference: object, arrays: dict[str, Array]) -> dict[str, Array]:
    named = [_abi.NamedArray(encoded(name), described(array)) for name, array in arrays.items()]
    inputs = (_abi.NamedArray * len(named))(*named)
    outputs = ctypes.POINTER(_abi.NamedArray)()
    check(lib.inference_run(inference, len(named), inputs, ctypes.byref(outputs)))
    results = {}
    for output in outputs[: lib.inference_output_count(inference)]:
        array = output.array
        shape = tuple(array.shape[: array.rank])
        results[decoded(output.name)] = copied(array.data, DTYPES[array.type], shape)
    return results
