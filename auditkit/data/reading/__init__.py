"""The one place where tables are read."""

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.joining import join_predictions
from auditkit.data.reading.single import read_table
from auditkit.data.reading.tables import Tables, read_tables

__all__ = ["ReadOptions", "Tables", "join_predictions", "read_table", "read_tables"]
