"""One exception for each status of the C API."""

from typing import ClassVar


class CalveWarning(UserWarning):
    """Something is amiss, but the work went on."""


class Error(Exception):
    """Only after CommitUnknownError may the failing statement have changed the table."""

    status: ClassVar[int] = -1


class InvalidError(Error):
    """Bad SQL, a wrong type or a bad value."""

    status = 1


class UsageError(Error):
    """An unknown, missing or malformed option or argument."""

    status = 2


class NotFoundError(Error):
    """No such table, column, snapshot or file."""

    status = 3


class ExistsError(Error):
    """The name is taken."""

    status = 4


class CorruptError(Error):
    """A file breaks its format, or contradicts the table's metadata."""

    status = 5


class UnsupportedError(Error):
    """Valid, but beyond what Calve handles."""

    status = 6


class DeniedError(Error):
    """A read-only table, missing permission or rejected credentials."""

    status = 7


class StorageError(Error):
    """Storage or the network failed."""

    status = 8


class OutOfMemoryError(Error):
    """The machine's memory, or the memory limit, ran out."""

    status = 9


class CancelledError(Error):
    """The work was interrupted, or its plan was declined."""

    status = 10


class VerifyFailedError(Error):
    """The change did not pass a check, so it was not published."""

    status = 11


class ConflictError(Error):
    """A concurrent change won. It is safe to try again."""

    status = 12


class CommitUnknownError(Error):
    """The commit may have landed. Look at the table before trying again."""

    status = 13


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


def error_for(status: int, message: bytes) -> Error:
    return _BY_STATUS.get(status, Error)(message.decode(errors="replace"))
