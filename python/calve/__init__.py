"""Calve: an embeddable Apache Iceberg engine where deleted rows stay deleted.

db = calve.connect("warehouse")
db.sql("DELETE FROM db.events WHERE user_id = ?", [42])
pyarrow.table(db.sql("SELECT * FROM db.events"))
"""

from calve import _native
from calve._connection import Connection, connect, open_table
from calve._errors import (
    CalveWarning,
    CancelledError,
    CommitUnknownError,
    ConflictError,
    CorruptError,
    DeniedError,
    Error,
    ExistsError,
    InvalidError,
    NotFoundError,
    OutOfMemoryError,
    StorageError,
    UnsupportedError,
    UsageError,
    VerifyFailedError,
)
from calve._result import Result
from calve._table import Table
from calve._tasks import Job, Task

__version__: str = _native.lib.calve_version().decode()

__all__ = [
    "CalveWarning",
    "CancelledError",
    "CommitUnknownError",
    "ConflictError",
    "Connection",
    "CorruptError",
    "DeniedError",
    "Error",
    "ExistsError",
    "InvalidError",
    "Job",
    "NotFoundError",
    "OutOfMemoryError",
    "Result",
    "StorageError",
    "Table",
    "Task",
    "UnsupportedError",
    "UsageError",
    "VerifyFailedError",
    "connect",
    "open_table",
]
