"""Chrome trace JSON, in the dialect of each framework."""

from opclock.readers.reader import Reader

READERS: tuple[Reader, ...] = ()
