"""What each instruction of an engine's code is: its opcode, and the compiler's names for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opclock.columns.arrays import NONE, Ints, look_up
from opclock.model.recording import Interner
from opclock.readers.neuron.instructions import SEMAPHORE_WAIT
from opclock.readers.neuron.neff import INSTRUCTION_SIZE, Names, Neff

_OPCODES = {
    0x00: "",
    0x01: "LDWEIGHTS",
    0x02: "MATMUL",
    0x21: "ACTIVATE",
    0x23: "ACT_TABLE_LOAD",
    0x42: "TENSOR_REDUCE",
    0x43: "TENSOR_SCALAR",
    0x46: "COPY",
    0x47: "CAST",
    0x48: "RECIPROCAL",
    0xA0: SEMAPHORE_WAIT,
    0xA2: "DRAIN",
    0xA4: "NOP",
    0xA5: "WRITE",
    0xA6: "NOTIFY",
    0xA9: "COMPARE_BRANCH",
    0xAA: "TENSOR_LOAD",
    0xB0: "EVENT_SEMAPHORE_RANGE_CLEAR",
    0xB1: "SET_ORDERING_MODE",
    0xB8: "DMA_DIRECT2D",
    0xD4: "DMA_DIRECT2D",
}
"""Opcode names by an instruction's first byte. Only those that the vendor's exports confirm."""
_INSERT, _REMOVE = 0, 2


def compiler_indexes(patches: Sequence[Any], count: int) -> tuple[Ints, int]:
    """For each loaded instruction, its index as compiled, or NONE if the runtime inserted it.

    Also returns how many instructions the compiler must then have written.
    """
    inserted, removed = np.zeros(count, np.bool_), np.zeros(count + 1, np.int64)
    for patch in patches:
        at = min(patch.offset // INSTRUCTION_SIZE, count)
        if patch.action == _INSERT:
            inserted[at : at + patch.count] = True
        elif patch.action == _REMOVE:
            removed[at] += min(patch.count, 1 << 32)
    index = np.cumsum(~inserted) - 1 + np.cumsum(removed)[:-1]
    return np.where(inserted, NONE, index), int((~inserted).sum() + removed.sum())


def describe(
    core: Any, engine: int, code: bytes | memoryview, neff: Neff | None, texts: Interner[str]
) -> Ints:
    """A row for each loaded instruction: its opcode, then its ``Names``, as indexes of texts."""
    opcodes: Ints = np.frombuffer(code, np.uint8)[::INSTRUCTION_SIZE]
    table = np.zeros((len(opcodes), 1 + len(Names._fields)), np.int32)
    if neff is not None:
        subgraph = core.subgraph.decode(errors="replace")
        patches = [patch for own in core.patches if own.engine == engine for patch in own.patches]
        index, expected = compiler_indexes(patches, len(opcodes))
        compiled = np.frombuffer(neff.opcodes(subgraph, engine), np.uint8)
        names = neff.names(subgraph, engine) or [Names()] * expected * (len(compiled) == expected)
        if not len(compiled) == len(names) == expected:
            raise neff.source.error("its instructions do not line up with those in the profile")
        opcodes = np.where(opcodes != 0, opcodes, look_up(compiled, index, 0))
        table[:, 1:] = np.array([[texts[name] for name in row] for row in (*names, Names())])[index]
    words = [texts[_OPCODES.get(opcode, f"opcode 0x{opcode:02X}")] for opcode in range(256)]
    table[:, 0] = np.array(words)[opcodes]
    return table
