"""Message classes for the schemas in ``protos/``.

They are built from a descriptor set, in a pool of their own: generated modules would tie opclock
to one protobuf release, and the default pool is shared with TensorFlow.
"""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

CAPTURE_MAGIC = "opclock.capture"
CAPTURE_VERSION = 1
MANIFEST_NAME = "manifest.json"
NOTIFICATIONS_MAGIC = "opclock.notifications"


@cache
def _pool() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    compiled = Path(__file__).with_name("schemas.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


@cache
def message_class(name: str) -> Any:
    """Return the class of a message in the ``opclock`` package, such as ``"Manifest"``."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"opclock.{name}"))
