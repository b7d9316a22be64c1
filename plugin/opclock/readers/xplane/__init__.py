"""XPlane profiles."""

from opclock.readers.xplane.space import READER

__all__ = ["READER"]
