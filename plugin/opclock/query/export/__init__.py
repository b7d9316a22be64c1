"""A run in other tools' formats: its timeline, its graph and its tables."""

from opclock.query.export.files import ExportFormat, ExportQuery, write_export

__all__ = ["ExportFormat", "ExportQuery", "write_export"]
