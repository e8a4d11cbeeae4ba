"""Files and frames as typed columns: ids, numbers and times. Nothing here imports torch."""

from graphrec.tables.files import TextFile
from graphrec.tables.ids import IdColumn, Ids
from graphrec.tables.roles import Columns, read_table
from graphrec.tables.sources import Source
from graphrec.tables.table import Table

__all__ = ["Columns", "IdColumn", "Ids", "Source", "Table", "TextFile", "read_table"]
