"""XPlane profiles."""

from opclock.readers.xplane.space import READER

READERS = (READER,)
