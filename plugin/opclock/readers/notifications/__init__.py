"""Device notifications, by which any accelerator can report without a reader of its own."""

from opclock.readers.notifications import as_csv, as_protobuf

READERS = (as_protobuf.READER, as_csv.READER)
