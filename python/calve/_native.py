"""calve/calve.h for ctypes, which releases the GIL around each call."""

import ctypes
import os
from collections.abc import Callable, Iterable
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from calve._errors import UsageError, error_for


def _find_folder() -> Path:
    package = Path(__file__).resolve().parent
    for folder in (package / "_lib", package.parents[1] / "build"):
        if (folder / "libcalve_python.so").is_file():
            return folder
    raise ImportError("Calve's library is not built: run `make` in the checkout, or `pip install` it")


FOLDER = _find_folder()
lib = ctypes.CDLL(str(FOLDER / "libcalve.so"))
glue = ctypes.PyDLL(str(FOLDER / "libcalve_python.so"))

ConfirmFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p)
WriteFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t)
SendFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_uint64, c_void_p)
ReceiveFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)


class Options(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("warehouse", c_char_p),
        ("catalog", c_char_p),
        ("catalog_settings", POINTER(c_char_p)),
        ("temp_dir", c_char_p),
        ("verify", c_char_p),
        ("mode", c_char_p),
        ("memory_limit", c_uint64),
        ("threads", c_uint),
        ("dry_run", c_bool),
        ("relocate", c_bool),
        ("record_condition", c_bool),
        ("context", c_void_p),
        ("warn", c_void_p),
        ("progress", c_void_p),
        ("confirm", ConfirmFunction),
    ]


class Parameter(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_char_p), ("value", c_char_p), ("size", c_size_t)]


class Source(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("stream", c_void_p)]


class Inputs(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("parameters", POINTER(Parameter)),
        ("parameter_count", c_size_t),
        ("sources", POINTER(Source)),
        ("source_count", c_size_t),
    ]


class OutputOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("format", c_int),
        ("raw", c_bool),
        ("color", c_bool),
        ("max_rows", c_uint64),
    ]


class TaskOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("task_bytes", c_uint64),
        ("slots", c_uint),
        ("divided_source", c_char_p),
        ("piece_count", c_size_t),
    ]


class Message(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]


class Task(ctypes.Structure):
    _fields_ = [("message", Message), ("address", c_uint64), ("piece", ctypes.c_int64)]


class TaskIo(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("sources", POINTER(Source)),
        ("source_count", c_size_t),
        ("context", c_void_p),
        ("send", SendFunction),
        ("receive", ReceiveFunction),
    ]


class Inbox(ctypes.Structure):
    _fields_ = [
        ("done", c_uint64),
        ("total", c_uint64),
        ("step", c_char * 128),
        ("size", c_size_t),
        ("dropped", c_size_t),
        ("warnings", ctypes.c_ubyte * (32 * 1024)),
    ]


def _declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments


_P = c_void_p
_declare(lib, "calve_version", c_char_p)
_declare(lib, "calve_connect", c_int, _P, _P, _P)
_declare(lib, "calve_close", None, _P)
_declare(lib, "calve_set", c_int, _P, c_char_p, c_char_p, _P)
_declare(lib, "calve_memory_limit", c_uint64)
_declare(lib, "calve_in_transaction", c_bool, _P)
_declare(lib, "calve_interrupt", None, _P)
_declare(lib, "calve_sql", c_int, _P, _P, c_char_p, _P, _P)
_declare(lib, "calve_run", c_int, _P, _P, c_char_p, _P, _P, _P, _P)
_declare(lib, "calve_statements_open", c_int, _P, _P, c_char_p, _P, _P)
_declare(lib, "calve_statements_count", c_size_t, _P)
_declare(lib, "calve_statements_next", c_int, _P, _P, _P)
_declare(lib, "calve_statements_free", None, _P)
_declare(lib, "calve_tasks_plan", c_int, _P, _P, _P, _P)
_declare(lib, "calve_tasks_plan_command", c_int, _P, _P, c_char_p, _P, _P, _P, _P)
_declare(lib, "calve_tasks_count", c_size_t, _P)
_declare(lib, "calve_tasks_send_parcels", ctypes.c_bool, _P)
_declare(lib, "calve_tasks_get", c_int, _P, _P, c_size_t, _P)
_declare(lib, "calve_task_run", c_int, _P, _P, _P, _P)
_declare(lib, "calve_tasks_commit", c_int, _P, _P, _P, c_size_t, _P)
_declare(lib, "calve_tasks_free", None, _P)
_declare(lib, "calve_result_free", None, _P)
_declare(lib, "calve_result_column", c_char_p, _P, c_size_t)
_declare(lib, "calve_result_committed", c_bool, _P)
_declare(lib, "calve_result_has_findings", c_bool, _P)
_declare(lib, "calve_result_text", c_char_p, _P)
_declare(lib, "calve_result_summary", c_char_p, _P)
_declare(lib, "calve_result_finish", c_int, _P, _P, _P)
_declare(lib, "calve_result_arrow", c_int, _P, _P, _P)
_declare(lib, "calve_result_render", c_int, _P, _P, WriteFunction, _P, _P)
_declare(lib, "calve_result_save", c_int, _P, c_char_p, _P, _P)
_declare(glue, "calve_python_new_capsule", ctypes.py_object)
_declare(glue, "calve_python_heed_interrupts", c_bool, _P, _P, ctypes.c_ulong)
_declare(glue, "calve_python_collect", c_bool, _P, _P)

# A prototype of our own, since other packages declare the shared ctypes.pythonapi as they please.
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def stream_in(capsule: object) -> int:
    """The address of the Arrow stream, valid while the capsule lives."""
    return int(_capsule_pointer(capsule, b"arrow_array_stream"))


def check(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last argument is a calve_error, and raises its failure."""
    error = ctypes.create_string_buffer(2048)
    if status := function(*arguments, error):
        raise error_for(status, error.value)


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fspath(text).encode(errors="surrogateescape")
    if b"\0" in encoded:  # C would stop there, and a DELETE could lose its WHERE
        raise UsageError("text holds a NUL character; pass such a value as a parameter")
    return encoded


def text_list(texts: Iterable[str | os.PathLike[str]]) -> "ctypes.Array[c_char_p]":
    """A list that ends at a NULL."""
    items = [encode(text) for text in texts]
    return (c_char_p * (len(items) + 1))(*items)
