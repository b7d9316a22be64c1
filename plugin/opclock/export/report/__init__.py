"""A report: the dashboard and its answers in one HTML file.

Every number is worked out here, by the queries that the server runs. ``frontend/src/offline`` only
searches, sorts, pages and draws them.
"""
