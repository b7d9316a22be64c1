"""A run in a file: a report, or its timeline, graph and tables in other tools' formats."""

from opclock.export.files import ExportFormat, ExportQuery, write_comparison, write_export
from opclock.export.report.comparison import Sides

__all__ = ["ExportFormat", "ExportQuery", "Sides", "write_comparison", "write_export"]
