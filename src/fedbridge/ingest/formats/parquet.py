"""Read Parquet."""

from collections.abc import Iterator

import pyarrow.parquet

from fedbridge.ingest import limits
from fedbridge.ingest.files import InputFile
from fedbridge.ingest.parse_results import TableRow


def read_file(file: InputFile) -> Iterator[TableRow]:
    """Yield the rows of `file`, which is decoded in small batches."""
    table = pyarrow.parquet.ParquetFile(file.rewind_stream())
    for index in range(table.num_row_groups):
        group_size = table.metadata.row_group(index).total_byte_size
        limits.check_size(group_size, limits.MAX_UNPACKED_IN_MEMORY_BYTES, "a row group")
    rows = (row for batch in table.iter_batches(batch_size=256) for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        yield TableRow(row, f"row {number}")
