"""Python's values as the C API's parameters, options and Arrow streams."""

import ctypes
import datetime
import decimal
import math
import numbers
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Protocol

from calve import _native
from calve._errors import UsageError


class ArrowData(Protocol):
    """Rows from pyarrow, Polars, pandas, DuckDB, Calve or whatever has the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Parameters = Sequence[object] | Mapping[str, object]
Path = str | os.PathLike[str]
Option = (
    str | int | bool | os.PathLike[str] | datetime.timedelta | datetime.datetime | Sequence[str | int] | None
)

MAX_PRECISION = 38


def _decimal(value: decimal.Decimal) -> tuple[str, str]:
    _, digits, exponent = value.as_tuple()
    if isinstance(exponent, int):
        scale = max(-exponent, 0)
        precision = max(len(digits) + max(exponent, 0), scale)
        if precision <= MAX_PRECISION:
            return f"decimal({precision},{scale})", f"{value:f}"
    raise UsageError(f"{value} does not fit a decimal of {MAX_PRECISION} digits")


def _typed_text(value: object) -> tuple[str, str]:
    match value:
        case bool():
            return "boolean", str(value).lower()
        case str():
            return "string", value
        case numbers.Integral():
            whole = int(value)
            if -(2**63) <= whole < 2**63:
                return "int" if -(2**31) <= whole < 2**31 else "long", str(whole)
            return _decimal(decimal.Decimal(whole))
        case float():
            return "double", "NaN" if math.isnan(value) else repr(float(value)).replace("inf", "Infinity")
        case decimal.Decimal():
            return _decimal(value)
        case datetime.datetime():
            kind = "timestamp" if value.utcoffset() is None else "timestamptz"
            instant = value if kind == "timestamp" else value.astimezone(datetime.UTC)
            return kind + "_ns" * bool(getattr(value, "nanosecond", 0)), instant.isoformat()
        case datetime.date():
            return "date", value.isoformat()
        case datetime.time():
            return "time", value.isoformat()
        case bytes() | bytearray() | memoryview():
            return "binary", value.hex()
        case uuid.UUID():
            return "uuid", str(value)
    raise UsageError(f"a {type(value).__name__} cannot be a parameter; pass many values as a source")


def _parameter(name: str | None, value: object) -> _native.Parameter:
    parameter = _native.Parameter(name=None if name is None else _native.encode(name))
    if value is not None:
        kind, text = _typed_text(value)
        encoded = text.encode(errors="surrogatepass")  # which the engine refuses, as it is not UTF-8
        parameter.type, parameter.value, parameter.size = kind.encode(), encoded, len(encoded)
    return parameter


def native_parameters(parameters: Parameters) -> list[_native.Parameter]:
    if isinstance(parameters, Mapping):
        return [_parameter(name, value) for name, value in parameters.items()]
    if isinstance(parameters, str | bytes):
        raise UsageError("parameters are a list or a dict, not one string")
    return [_parameter(None, value) for value in parameters]


def option_text(value: Option) -> str:
    match value:
        case bool():
            return str(value).lower()
        case datetime.timedelta():
            return f"{value // datetime.timedelta(milliseconds=1)}ms"
        case datetime.datetime():
            return value.isoformat()
        case os.PathLike():
            return os.fspath(value)
        case list() | tuple():
            return ",".join(map(str, value))
    return str(value)


def capsule_of(data: ArrowData) -> object:
    if not hasattr(data, "__arrow_c_stream__"):
        raise UsageError(
            f"a {type(data).__name__} has no __arrow_c_stream__; make it a table or a data frame"
        )
    return data.__arrow_c_stream__()


class NativeSources:
    """An array of calve_source, whose streams last as long as this does."""

    def __init__(self, sources: Mapping[str, ArrowData] | None) -> None:
        self._capsules = {name: capsule_of(data) for name, data in (sources or {}).items()}
        streams = [
            _native.Source(_native.encode(name), _native.stream_in(c)) for name, c in self._capsules.items()
        ]
        self.items = (_native.Source * len(streams))(*streams)


class NativeInputs:
    """A calve_inputs, likewise."""

    def __init__(self, parameters: Parameters, sources: Mapping[str, ArrowData] | None) -> None:
        values = native_parameters(parameters)
        self._sources = NativeSources(sources)
        inputs = _native.Inputs(
            ctypes.sizeof(_native.Inputs),
            (_native.Parameter * len(values))(*values),
            len(values),
            self._sources.items,
            len(self._sources.items),
        )
        self.pointer = ctypes.byref(inputs)
