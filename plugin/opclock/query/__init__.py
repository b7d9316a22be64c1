"""Filters, columns and paging: the one path by which every front gets its numbers."""
