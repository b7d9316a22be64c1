"""The arguments of Kineto's events."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, field

from opclock.columns.arrays import NONE
from opclock.readers.chrome.decoding import Args, Id, Layout, as_bytes, whole_number

_NOT_TENSORS = frozenset({"", "Scalar", "ScalarList", "Int", "Bool", "Double", "None"})


class _Args(Args, frozen=True, gc=False):
    dims: Raw = field(name="Input Dims", default=Raw())
    old_dims: Raw = field(name="Input dims", default=Raw())
    types: Raw = field(name="Input type", default=Raw())
    sequence: int = field(name="Sequence number", default=NONE)
    forward_thread: Id = field(name="Fwd thread id", default=None)
    correlation: int = NONE
    device: Id = None
    stream: Id = None
    grid: Raw = Raw()
    block: Raw = Raw()
    copied: Id = field(name="bytes", default=None)
    size: Raw = Raw()
    direction: Raw = Raw()
    device_type: Id = field(name="Device Type", default=None)
    device_id: Id = field(name="Device Id", default=None)
    allocated: int = field(name="Bytes", default=NONE)
    in_use: int = field(name="Total Allocated", default=NONE)


class Call(NamedTuple):
    """The traits of a host event. Shapes stay undecoded until each distinct one is needed."""

    dims: bytes = b""
    types: bytes = b""
    forward_thread: Id = None

    @property
    def shape(self) -> str:
        dims, types = _decoded(self.dims), _decoded(self.types)
        if not isinstance(dims, list):
            return ""
        if not isinstance(types, list) or len(types) != len(dims):
            return "; ".join(_compact(it) for it in dims if it)
        return "; ".join(
            f"{kind}{_compact(size)}"
            for kind, size in zip(map(str, types), dims, strict=True)
            if kind not in _NOT_TENSORS and (size or not kind.endswith("List"))
        )


class Work(NamedTuple):
    """The traits of an event that names a device."""

    device: Id = None
    copied: int = NONE
    direction: str = ""
    grid: bytes = b""
    block: bytes = b""

    @property
    def geometry(self) -> str:
        sizes = (("grid", _decoded(self.grid)), ("block", _decoded(self.block)))
        return ", ".join(f"{name} {_compact(size)}" for name, size in sizes if size)


class Memory(NamedTuple):
    device_type: int
    device_id: int


def call_of(traits: tuple[Any, ...]) -> Call:
    return Call() if isinstance(traits[0], Work | Memory) else Call(*traits)


def _traits(batch: list[_Args]) -> list[tuple[Any, ...]]:
    dims = as_bytes([it.dims or it.old_dims for it in batch])
    types = as_bytes([it.types for it in batch])
    # Nearly all events are calls, and a plain tuple is several times cheaper to make than a Call.
    return [
        (its_dims, its_types, it.forward_thread)
        if it.device is it.stream is it.copied is it.device_type is None
        else (_other_traits(it),)
        for it, its_dims, its_types in zip(batch, dims, types, strict=True)
    ]


def _other_traits(args: _Args) -> Work | Memory:
    if args.device_type is not None:
        return Memory(whole_number(args.device_type), whole_number(args.device_id))
    if args.direction:
        direction, size = _decoded(bytes(args.direction)), _decoded(bytes(args.size))
        return Work(args.device, whole_number(size), str(direction))
    copied = NONE if args.copied is None else whole_number(args.copied)
    return Work(args.device, copied, "", bytes(args.grid), bytes(args.block))


def _decoded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text) if text else None
    except msgspec.DecodeError:
        return None


def _compact(sizes: Any) -> str:
    return str(sizes).replace(" ", "").replace("'", "")


LAYOUT = Layout(
    _Args,
    _traits,
    {
        "correlation": lambda batch: [it.correlation for it in batch],
        "sequence": lambda batch: [it.sequence for it in batch],
        "allocated": lambda batch: [it.allocated for it in batch],
        "in_use": lambda batch: [it.in_use for it in batch],
    },
    points="i",
    fields=("baseTimeNanoseconds", "distributedInfo"),
)
