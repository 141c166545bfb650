"""ClickHouse's errors as ours. Its messages can quote values, so only an error's name is kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from clickhouse_connect.driver.exceptions import ClickHouseError, ProgrammingError

from casemill.lib.errors import BadInput, CasemillError, Unavailable

_NO_CONNECTION = "no connection"

# What waiting can cure, or a change to the server that needs no restart of ours. All else would recur.
_TRANSIENT = {
    _NO_CONNECTION: "Check that it runs at clickhouse.url, and for https that clickhouse.ca_file is right.",
    "AUTHENTICATION_FAILED": "Check clickhouse.username and clickhouse.password.",
    "REQUIRED_PASSWORD": "Set clickhouse.username and clickhouse.password.",
    "ACCESS_DENIED": "Grant clickhouse.username all rights on clickhouse.database, and SELECT on system.*.",
    "NOT_ENOUGH_SPACE|CANNOT_(OPEN|CLOSE|CREATE)_(FILE|DIRECTORY)|CANNOT_(FSYNC|LINK|UNLINK|STATVFS)"
    "|.*_FILE_DESCRIPTOR|ATOMIC_RENAME_FAIL|FILE_DOESNT_EXIST|(STD|POCO)_EXCEPTION|SYSTEM_ERROR": (
        "Check that its disk works and has space."
    ),
    "MEMORY_LIMIT_EXCEEDED|CANNOT_ALLOCATE_MEMORY": "Check that it has enough memory.",
    "TOO_MANY_(PARTS|MUTATIONS|SIMULTANEOUS_QUERIES)|SERVER_OVERLOADED|CANNOT_SCHEDULE_TASK|QUOTA_EXCEEDED"
    "|NO_FREE_CONNECTION|.*TIMEOUT.*|DEADLOCK_AVOIDED|PART_IS_TEMPORARILY_LOCKED|CANNOT_ASSIGN_ALTER": (
        "It is busy. Try again shortly."
    ),
    "ABORTED|QUERY_WAS_CANCELLED.*|ASYNC_LOAD_CANCELED|NETWORK_ERROR|.*_SOCKET|UNEXPECTED_END_OF_FILE"
    "|CANNOT_READ_ALL_DATA|TABLE_IS_(READ_ONLY|BEING_RESTARTED)|KEEPER_EXCEPTION|S3_ERROR": (
        "It was interrupted. Check that it runs, and try again."
    ),
}
_BAD_VALUE = re.compile(r"CANNOT_PARSE|CANNOT_CONVERT|INCORRECT_DATA|TYPE_MISMATCH|OUT_OF_RANGE|_OVERFLOW")
_OTHER_SCHEMA = re.compile(r"UNKNOWN_(DATABASE|TABLE|IDENTIFIER)|.*_COLUMN(_IN_TABLE)?")


class StoreError(CasemillError):
    """ClickHouse refused a statement, and would do so again."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """ClickHouse's name for the error, such as `SYNTAX_ERROR`."""


class RefusedValue(BadInput):
    """ClickHouse cannot take a value, and trying again will not help."""


def failure(what: str, cause: str) -> Unavailable | StoreError:
    """The error to raise for one of ClickHouse's error names."""
    for names, remedy in _TRANSIENT.items():
        if re.fullmatch(names, cause):
            return Unavailable(f"{what} failed ({cause}). {remedy}")
    remedy = (
        "Check whether the store's tables were changed by hand; if not, this is a bug in Casemill."
        if _OTHER_SCHEMA.fullmatch(cause)
        else "Check ClickHouse's version and settings; if those are supported, this is a bug in Casemill."
    )
    return StoreError(f"{what} failed ({cause}), and trying again will not help. {remedy}", cause)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except ClickHouseError as error:
        # An error without a name never reached ClickHouse: the driver refused it, or the network did.
        unnamed = "refused by the driver" if isinstance(error, ProgrammingError) else _NO_CONNECTION
        cause = getattr(error, "name", None) or unnamed
        if _BAD_VALUE.search(cause):
            raise RefusedValue(f"ClickHouse cannot take one of the values ({cause}).") from error
        raise failure("ClickHouse", cause) from error
    except OSError as error:  # chDB takes each insert through a temporary file
        raise Unavailable(f"The store failed ({error.strerror}). Check that its disk has space.") from error
