"""The reports and timelines of tfprof."""
