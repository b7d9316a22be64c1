"""AMD's rocprofv3, from its JSON."""

from opclock.io.source import ReadOptions, Source
from opclock.model.recording import Recording
from opclock.readers.reader import Reader


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    from opclock.readers.rocprof.results import read_results

    return read_results(source)


READERS = (
    Reader("rocprofv3", lambda source: '"rocprofiler-sdk-tool"' in source.head_text[:4096], _read),
)
