"""A Delta table. Its folder keeps deleted and replaced rows too, so only its log says what it holds."""

from collections.abc import Iterator

import pyarrow as pa

from rayem.errors import InputError, cause
from rayem.storage import Location


def is_delta(where: Location) -> bool:
    return where.is_folder() and (where / "_delta_log").is_folder()


def delta_batches(folder: Location) -> Iterator[pa.RecordBatch]:
    """The rows of the latest version, in the same order each time."""
    from deltalake import DeltaTable, QueryBuilder
    from deltalake.exceptions import DeltaError

    with folder.on_disk() as local:
        try:
            # Of the library's readers, only this one knows both deletion vectors and renamed columns.
            query = QueryBuilder().register("given", DeltaTable(local))
            query.execute("SET datafusion.execution.target_partitions = 1")
            yield from pa.RecordBatchReader.from_stream(query.execute("SELECT * FROM given"))
        except (DeltaError, pa.ArrowException, OSError) as error:
            raise InputError(
                f"{folder}: this Delta table cannot be read ({cause(error)}). Export it as Parquet."
            ) from None
