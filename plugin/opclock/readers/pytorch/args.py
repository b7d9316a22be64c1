"""The arguments of Kineto's events."""

from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Raw, field
from msgspec.structs import replace

from opclock.columns.arrays import NONE
from opclock.model.arguments import NO_ARGUMENTS, Arguments, Tensor
from opclock.readers.chrome.layout import Args, Id, Layout, whole_number
from opclock.readers.pytorch.held import HELD_FIELD
from opclock.readers.pytorch.tensors import compact, decoded, dtype_of, inputs_of, shape_text

_SEPARATOR = b"\0"
"""Between JSON texts, which never hold it. Joined, they are copied and hashed in one call."""


class _Args(Args, frozen=True, gc=False):
    dims: Raw = field(name="Input Dims", default=Raw())
    old_dims: Raw = field(name="Input dims", default=Raw())
    types: Raw = field(name="Input type", default=Raw())
    values: Raw = field(name="Concrete Inputs", default=Raw())
    stack: Raw = field(name="Call stack", default=Raw())
    sequence: int = field(name="Sequence number", default=NONE)
    forward_thread: Id = field(name="Fwd thread id", default=None)

    correlation: int = NONE
    device: Id = None
    stream: Id = None
    grid: Raw = Raw()
    block: Raw = Raw()
    registers: Id = field(name="registers per thread", default=None)
    shared_memory: Id = field(name="shared memory", default=None)
    occupancy: Id = field(name="est. achieved occupancy %", default=None)
    copied: Id = field(name="bytes", default=None)
    size: Raw = Raw()
    direction: Raw = Raw()
    task_type: Id = field(name="Task Type", default=None)
    awaited_stream: Id = field(name="wait_on_stream", default=None)
    awaited_record: int = field(name="wait_on_cuda_event_record_corr_id", default=NONE)

    collective: Id = field(name="Collective name", default=None)
    elements_in: Id = field(name="In msg nelems", default=None)
    elements_out: Id = field(name="Out msg nelems", default=None)
    dtype: Raw = Raw()
    group: Id = field(name="Process Group Name", default=None)
    group_size: Id = field(name="Group size", default=None)

    device_type: Id = field(name="Device Type", default=None)
    device_id: Id = field(name="Device Id", default=None)
    allocated: int = field(name="Bytes", default=NONE)
    address: int = field(name="Addr", default=NONE)
    in_use: int = field(name="Total Allocated", default=NONE)
    reserved: int = field(name="Total Reserved", default=NONE)


class Call(NamedTuple):
    """The attributes of a host event. Its inputs stay JSON until each distinct one is needed."""

    dims: bytes = b""
    types: bytes = b""
    values: bytes = b""
    forward_thread: Id = None
    message: Arguments | None = None
    stack: bytes = b""

    @property
    def shape(self) -> str:
        return shape_text(self.dims, self.types)

    @property
    def arguments(self) -> Arguments:
        inputs = inputs_of(self.dims, self.types, self.values)
        known = self.message or NO_ARGUMENTS
        stack = _frames(self.stack)
        return replace(known, inputs=inputs, stack=stack) if inputs or stack else known


class Work(NamedTuple):
    """The attributes of an event that names a device."""

    device: Id = None
    stream: Id = None
    copied: int = NONE
    direction: str = ""
    grid: bytes = b""
    block: bytes = b""
    registers: Id = None
    shared_memory: Id = None
    occupancy: Id = None
    message: Arguments | None = None
    awaited_stream: Id = None
    task_type: Id = None

    @property
    def geometry(self) -> str:
        sizes = (("grid", decoded(self.grid)), ("block", decoded(self.block)))
        return ", ".join(f"{name} {compact(size)}" for name, size in sizes if size)

    @property
    def arguments(self) -> Arguments:
        percent = self.occupancy
        return replace(
            self.message or NO_ARGUMENTS,
            grid=_sizes(self.grid),
            block=_sizes(self.block),
            registers=count_or_none(self.registers),
            shared_memory_bytes=count_or_none(self.shared_memory),
            # Kineto writes 0 where its calculator fails, as for kernels with much shared memory.
            occupancy=percent / 100 if isinstance(percent, int | float) and percent > 0 else None,
        )


class Memory(NamedTuple):
    device_type: int
    device_id: int


@lru_cache(maxsize=4096)
def call_of(attributes: tuple[Any, ...]) -> Call:
    if attributes[0] is not Call:
        return Call()
    _, texts, forward_thread, message = attributes
    dims, types, values, stack = texts.split(_SEPARATOR)
    return Call(dims, types, values, forward_thread, message, stack)


@lru_cache(maxsize=4096)
def work_of(attributes: tuple[Any, ...]) -> Work:
    if attributes[0] is not Work:
        return Work()
    _, texts, device, stream, copied, *others = attributes
    grid, block, direction, size = texts.split(_SEPARATOR)
    if direction:
        return Work(device, stream, whole_number(decoded(size)), str(decoded(direction)))
    return Work(device, stream, whole_number(copied), "", grid, block, *others)


def memory_of(attributes: tuple[Any, ...]) -> Memory | None:
    return Memory(*map(whole_number, attributes[1:])) if attributes[0] is Memory else None


def count_or_none(value: Any) -> int | None:
    return None if (number := whole_number(value)) == NONE else number


def _attributes(batch: list[_Args]) -> list[tuple[Any, ...]]:
    """Plain tuples, which are several times cheaper to make than the class that each begins with.

    ``call_of``, ``work_of`` and ``memory_of`` read them, once for each event type.
    """
    join = _SEPARATOR.join
    return [
        (
            Call,
            join((args.dims or args.old_dims, args.types, args.values, args.stack)),
            args.forward_thread,
            _message(args) if args.collective else None,
        )
        if args.device is args.stream is args.copied is args.device_type is args.task_type is None
        or args.dims
        or args.old_dims
        else (Memory, args.device_type, args.device_id)
        if args.device_type is not None
        else (
            Work,
            join((args.grid, args.block, args.direction, args.size if args.direction else b"")),
            args.device,
            args.stream,
            args.copied,
            args.registers,
            args.shared_memory,
            args.occupancy,
            _message(args) if args.collective else None,
            args.awaited_stream,
            args.task_type,
        )
        for args in batch
    ]


def _numbers(batch: list[_Args]) -> dict[str, list[int]]:
    numbers = {
        "correlation": [args.correlation for args in batch],
        "sequence": [args.sequence for args in batch],
        "awaited_record": [args.awaited_record for args in batch],
    }
    if [args for args in batch if args.device_type is not None]:
        numbers["allocated"] = [args.allocated for args in batch]
        numbers["address"] = [args.address for args in batch]
        numbers["in_use"] = [args.in_use for args in batch]
        numbers["reserved"] = [args.reserved for args in batch]
    return numbers


def _message(args: _Args) -> Arguments:
    dtype = dtype_of(str(decoded(bytes(args.dtype))))
    return Arguments(
        collective=str(args.collective),
        message_bytes=Tensor(dtype, (whole_number(args.elements_in),)).size_bytes,
        result_bytes=Tensor(dtype, (whole_number(args.elements_out),)).size_bytes,
        group="" if args.group is None else str(args.group),
        group_size=count_or_none(args.group_size),
    )


@lru_cache(maxsize=4096)
def _frames(text: bytes) -> tuple[str, ...]:
    """Before it timed Python calls, PyTorch noted each operator's stack, the innermost first."""
    stack = decoded(text) if text else None
    return tuple(filter(None, reversed(stack.split(";")))) if isinstance(stack, str) else ()


def _sizes(text: bytes) -> tuple[int, ...]:
    sizes = decoded(text)
    return tuple(map(whole_number, sizes)) if isinstance(sizes, list) else ()


LAYOUT = Layout(
    _Args,
    _attributes,
    _numbers,
    points="i",
    fields=("baseTimeNanoseconds", "distributedInfo", "deviceProperties", HELD_FIELD),
)
