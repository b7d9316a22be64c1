"""XPlane profiles."""

from dataclasses import replace

from opclock.readers.reader import Grouping
from opclock.readers.xplane.space import READER


def _lossy_copies(name: str) -> list[str]:
    """TensorFlow and JAX write a Chrome trace of the same events beside each XPlane."""
    if not name.endswith(".xplane.pb"):
        return []
    hosts = (name.removesuffix(".xplane.pb"), name.partition(".")[0])
    traces = ("perfetto_trace.json", *(f"{host}.trace.json" for host in hosts))
    return [trace + suffix for trace in traces for suffix in ("", ".gz")]


READERS = (replace(READER, grouping=Grouping(lossy_copies=_lossy_copies)),)
