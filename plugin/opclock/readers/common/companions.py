"""Files that hold no timings, and that the reader of the profile beside them opens."""

from collections.abc import Callable

from opclock.io.source import ReadOptions, Source
from opclock.model.graph import Graph
from opclock.model.recording import Recording
from opclock.readers.reader import Reader, Role


def companion(format: str, sniff: Callable[[Source], bool]) -> Reader:
    """Lets such a file be named along with its profile, and be listed among the run's sources."""

    def read(source: Source, options: ReadOptions) -> list[Recording]:
        # A file that yields nothing is an error, so this one yields a graph that no call runs.
        return [Recording(source.path, format, graphs=[Graph([], call=source.path)])]

    return Reader(format, sniff, read, Role.GRAPH)
