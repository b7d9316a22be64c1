"""The arguments of XLA's instructions: tensors, attributes, source lines and messages.

Attributes have the names that HLO's text gives them. Each run of an instruction has its tensors on
exactly one event, so figures that follow from them add up over all the events of a call.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from opclock.model.arguments import Arguments, Value
from opclock.readers.xplane.xla.dataflow import PLUMBING
from opclock.readers.xplane.xla.shapes import arrays_in, as_arguments, leaves_of

_COLLECTIVE = re.compile(
    r"((?:ragged-)?all-(?:reduce|gather|to-all)|reduce-scatter|collective-(?:permute|broadcast))"
    r"(-start|-done)?"
)
_DOT_DIMENSIONS = ("lhs_contracting", "rhs_contracting", "lhs_batch", "rhs_batch")
_WINDOW = {
    "size": "size", "stride": "stride", "pad_low": "padding_low", "pad_high": "padding_high",
    "lhs_dilate": "base_dilation", "rhs_dilate": "window_dilation",
}  # fmt: skip
_PRINTED_GROUPS = re.compile(r"replica_groups=(?:\{\{([\d,]+)\}|\[\d+,(\d{1,9})\])")
_DEEPEST = 64


class Describer:
    """Gives the arguments of a module's instructions by their names."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._computations = {computation.id: computation for computation in module.computations}

    @cached_property
    def _places(self) -> dict[str, tuple[Any, Mapping[int, Any]]]:
        """Each instruction, with those of its computation by id."""
        places: dict[str, tuple[Any, Mapping[int, Any]]] = {}
        for computation in self._computations.values():
            by_id = {instruction.id: instruction for instruction in computation.instructions}
            places |= {instruction.name: (instruction, by_id) for instruction in by_id.values()}
        return places

    def arguments(self, name: str, op_name: str) -> Arguments:
        """``op_name`` picks the member of a fusion whose source line stands for it."""
        instruction, siblings = self._places[name]
        members = list(self._members(instruction, set()))
        parts = [instruction, *(member for member, _ in members)]
        lines = (self._source(part) for part in parts if part.metadata.op_name == op_name)
        described = replace(
            _describe(instruction, siblings),
            members=tuple(_describe(*member) for member in members),
            source=next(filter(None, lines), ""),
        )
        for part, its_siblings in [(instruction, siblings), *members]:
            if _COLLECTIVE.fullmatch(part.opcode):
                sent = _describe(part, its_siblings)
                return _with_message(described, part.opcode, sent, _group_size(part))
        return described

    def _members(self, instruction: Any, seen: set[int]) -> Iterator[tuple[Any, Mapping[int, Any]]]:
        if instruction.opcode not in ("fusion", "async-start"):
            return
        for body in instruction.called_computation_ids:
            if body in self._computations and body not in seen and len(seen) < _DEEPEST:
                seen.add(body)
                by_id = {member.id: member for member in self._computations[body].instructions}
                for member in by_id.values():
                    if member.opcode == "fusion":
                        yield from self._members(member, seen)
                    elif member.opcode not in PLUMBING:
                        yield member, by_id

    def _source(self, instruction: Any) -> str:
        """``file:line``. Newer releases keep the frames in a table of the module's."""
        metadata, frames = instruction.metadata, self._module.stack_frame_index
        file, line = metadata.source_file, metadata.source_line
        frame = _numbered(frames.stack_frames, metadata.stack_frame_id)
        if not file and frame:
            place = _numbered(frames.file_locations, frame.file_location_id)
            if place:
                file, line = _numbered(frames.file_names, place.file_name_id), place.line
        return f"{file.decode(errors='replace')}:{line}" if file else ""


def printed_arguments(opcode: str, result: str, operands: str) -> Arguments:
    """From an instruction's text, which is all that a TPU's profile without modules has."""
    listed = re.split(r"\), [a-z_]+=", operands, maxsplit=1)[0]
    inputs, outputs = (
        as_arguments(array for array, _ in arrays_in(text)) for text in (listed, result)
    )
    described = Arguments(inputs, outputs, (("opcode", opcode),))
    if not _COLLECTIVE.fullmatch(opcode):
        return described
    groups = _PRINTED_GROUPS.search(operands)
    size = None if not groups else int(groups[2]) if groups[2] else groups[1].count(",") + 1
    return _with_message(described, opcode, described, size)


def _numbered(items: Sequence[Any], number: int) -> Any:
    return items[number - 1] if 0 < number <= len(items) else None


def _describe(instruction: Any, siblings: Mapping[int, Any]) -> Arguments:
    operands = (siblings[number] for number in instruction.operand_ids if number in siblings)
    return Arguments(
        as_arguments(leaf for operand in operands for leaf in leaves_of(operand.shape)),
        as_arguments(leaves_of(instruction.shape)),
        tuple(_attributes(instruction)),
    )


def _attributes(instruction: Any) -> Iterator[tuple[str, Value]]:
    yield "opcode", instruction.opcode
    if instruction.custom_call_target:
        yield "custom_call_target", instruction.custom_call_target
    if instruction.HasField("dot_dimension_numbers"):
        for name in _DOT_DIMENSIONS:
            axes = getattr(instruction.dot_dimension_numbers, f"{name}_dimensions")
            yield f"{name}_dims", tuple(axes)
    elif b"contracting_dimensions" in (config := instruction.backend_config):
        for name in _DOT_DIMENSIONS:
            listed = re.search(rb'"%b_dimensions": ?\[([^]]*)' % name.encode(), config)
            digits = re.findall(rb"\d{1,9}", listed[1]) if listed else ()
            yield f"{name}_dims", tuple(map(int, digits))
    if instruction.HasField("convolution_dimension_numbers"):
        yield "dim_labels", _dimension_labels(instruction.convolution_dimension_numbers)
        yield "feature_group_count", instruction.feature_group_count or 1
        yield "batch_group_count", instruction.batch_group_count or 1
    if window := instruction.window.dimensions:
        for name, field in _WINDOW.items():
            yield name, tuple(getattr(dimension, field) for dimension in window)


def _dimension_labels(numbers: Any) -> str:
    """As in ``b01f_01io->b01f``: batch, feature, input and output features, and spatial axes."""

    def labels(spatial: Sequence[int], **letters: int) -> str:
        axes = {str(number): axis for number, axis in enumerate(spatial)} | letters
        return "".join(sorted(axes, key=axes.__getitem__))

    image = labels(
        numbers.input_spatial_dimensions,
        b=numbers.input_batch_dimension,
        f=numbers.input_feature_dimension,
    )
    kernel = labels(
        numbers.kernel_spatial_dimensions,
        i=numbers.kernel_input_feature_dimension,
        o=numbers.kernel_output_feature_dimension,
    )
    output = labels(
        numbers.output_spatial_dimensions,
        b=numbers.output_batch_dimension,
        f=numbers.output_feature_dimension,
    )
    return f"{image}_{kernel}->{output}"


def _group_size(instruction: Any) -> int | None:
    """None where no group is listed, which means all devices, however many those are."""
    devices = instruction.collective_device_list
    if groups := instruction.replica_groups or devices.replica_groups:
        return len(groups[0].replica_ids) or None
    spanned = instruction.mesh_axes_replica_group_list
    sizes = dict(enumerate(axis.size for axis in spanned.mesh.axes))
    if spans := [
        axis.sub_axis_info.size or sizes.get(axis.mesh_axis_index, 0) for axis in spanned.axes
    ]:
        return int(math.prod(spans)) or None
    regular = (instruction.iota_collective_device_list, devices.iota_replica_group_list)
    return max(int(groups.num_devices_per_group) for groups in regular) or None


def _with_message(
    described: Arguments, opcode: str, sent: Arguments, group_size: int | None
) -> Arguments:
    """Of an asynchronous pair, the start has the message, so that it counts once."""
    name = opcode.removesuffix("-start").removesuffix("-done")
    if opcode.endswith("-done"):
        return replace(described, collective=name)
    results = sent.outputs
    if opcode in ("all-gather-start", "collective-permute-start"):
        # These return their operands, then their results, then any handles.
        results = results[len(sent.inputs) : 2 * len(sent.inputs)]
    return replace(
        described,
        collective=name,
        message_bytes=_total_bytes(sent.inputs),
        result_bytes=_total_bytes(results),
        group_size=group_size,
    )


def _total_bytes(tensors: Sequence[Any]) -> int | None:
    sizes = [tensor.size_bytes for tensor in tensors]
    return None if not sizes or None in sizes else sum(sizes)
