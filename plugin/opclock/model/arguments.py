"""What a trace says about an event beyond its time: typed values with declared keys.

Equal sets are stored once, and an event's ``arguments`` column holds its set's index.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

from msgspec import Struct

_BITS = {
    "bool": 8, "int4": 4, "uint4": 4, "int8": 8, "uint8": 8, "int16": 16, "uint16": 16,
    "int32": 32, "uint32": 32, "int64": 64, "uint64": 64, "float4": 4, "float8": 8,
    "float16": 16, "bfloat16": 16, "float32": 32, "float64": 64, "complex64": 64,
    "complex128": 128,
}  # fmt: skip


class Tensor(Struct, frozen=True):
    dtype: str
    """As numpy spells it, such as ``float32``, or ``bfloat16`` or ``float8``. Empty if unknown."""
    shape: tuple[int, ...]
    """A size that is not known is -1."""

    @property
    def elements(self) -> int | None:
        return None if min(self.shape, default=0) < 0 else math.prod(self.shape)

    @property
    def size_bytes(self) -> int | None:
        elements, bits = self.elements, _BITS.get(self.dtype)
        return None if elements is None or bits is None else -(-elements * bits // 8)

    def __str__(self) -> str:
        sizes = ",".join("?" if size < 0 else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}]"


Value = Tensor | bool | int | float | str | tuple["Value", ...] | None
"""An operator's input or attribute. None: not given, or not recorded."""

Unit = Literal["", "bytes", "flops", "share"]


class Key(NamedTuple):
    """How an argument is shown."""

    title: str
    unit: Unit = ""


class Arguments(Struct, frozen=True):
    """To declare an argument, add a line. One without a ``Key`` is not shown."""

    inputs: Annotated[tuple[Value, ...], Key("Inputs")] = ()
    """In the order of the operator's signature, scalars included."""
    outputs: Annotated[tuple[Tensor, ...], Key("Outputs")] = ()
    attributes: Annotated[tuple[tuple[str, Value], ...], Key("Attributes")] = ()
    """By the producer's own names, such as ``strides``. One that has its default may be missing."""
    members: tuple["Arguments", ...] = ()
    """The instructions that XLA fused into this one, each with its ``opcode`` as an attribute."""
    flops: Annotated[int | None, Key("FLOPs, as recorded", "flops")] = None
    bytes_accessed: Annotated[int | None, Key("Bytes accessed, as recorded", "bytes")] = None
    source: Annotated[str, Key("Source")] = ""
    """The line of the user's program, where a compiler recorded it."""
    stack: tuple[str, ...] = ()
    """The Python frames that called this operator, the outermost first."""
    in_library: bool = False
    """Whether a frame is known to be a library's, though its name may not show that."""
    module_path: str = ""
    """A module's whole path, with slashes, where the modules around it do not spell that."""
    program_id: str = ""
    """The compiled program that an offload call hands over, or that an execution runs."""
    device_clock_ns: int | None = None
    """What the device's own clock read when an execution began."""

    grid: Annotated[tuple[int, ...], Key("Grid")] = ()
    block: Annotated[tuple[int, ...], Key("Block")] = ()
    registers: Annotated[int | None, Key("Registers per thread")] = None
    shared_memory_bytes: Annotated[int | None, Key("Shared memory", "bytes")] = None
    occupancy: Annotated[float | None, Key("Occupancy, as the tracer estimates it", "share")] = None

    collective: Annotated[str, Key("Collective")] = ""
    """Its name as recorded, such as ``allreduce``."""
    message_bytes: Annotated[int | None, Key("Input message", "bytes")] = None
    result_bytes: Annotated[int | None, Key("Output message", "bytes")] = None
    group: Annotated[str, Key("Group")] = ""
    group_size: Annotated[int | None, Key("Ranks in the group")] = None

    step_number: int | None = None
    """Of a step's mark, or of the step that a device says an execution belongs to."""

    def shown(self) -> Iterator[tuple[str, Key, Any]]:
        """Yield the name, key and value of each argument that is set and has a key."""
        for name, key in _keys().items():
            if (value := getattr(self, name)) != getattr(NO_ARGUMENTS, name):
                yield name, key, value


NO_ARGUMENTS = Arguments()


@cache
def _keys() -> dict[str, Key]:
    hints = get_type_hints(Arguments, include_extras=True)
    return {
        name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")
    }
