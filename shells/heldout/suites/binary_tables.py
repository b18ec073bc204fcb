"""Reading Parquet files, and what they share with other formats whose library an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result
from heldout_core.limits import Limits, size_remedy
from heldout_core.suites.cells import as_cell
from heldout_core.suites.rows import Row

# A spreadsheet's XML takes about this many bytes for a cell, however little the cell holds.
BYTES_A_CELL = 32


@contextmanager
def reading_with_extra(kind: str, extra: str) -> Iterator[None]:
    """The libraries' own errors may quote the file, so they are not chained."""
    problem = None
    try:
        yield
    except ModuleNotFoundError:
        problem = (
            f"is {kind}, which needs heldout's {extra} extra; install that, as in pip install '.[{extra}]'"
        )
    except Refusal:
        raise
    except Exception:
        problem = f"cannot be read as {kind}; it may be damaged or have a password, so save it again"
    if problem:
        raise Refusal(problem)


def check_unpacked_size(size: int, limits: Limits) -> None:
    if size > limits.max_suite_bytes:
        raise Refusal(
            f"is over the limit of {limits.max_suite_bytes:,} bytes once unpacked; {size_remedy(limits)}"
        )


@returns_result(ErrorCode.INVALID_FIXTURE)
def parquet_rows(path: Path, limits: Limits) -> list[Row]:
    rows: list[Row] = []
    with reading_with_extra("a Parquet file", "parquet"):
        from pyarrow.parquet import ParquetFile  # noqa: PLC0415 - optional

        size = 0
        with ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=256):
                check_unpacked_size(size := size + batch.nbytes + BYTES_A_CELL * batch.num_rows, limits)
                numbered = enumerate(batch.to_pylist(), len(rows) + 1)
                rows += [
                    (f"row {number}", prefixed(f"row {number}:", as_cell, row)) for number, row in numbered
                ]
    return rows
