"""What a node does in its graph, whatever its framework calls it. Readers set it."""

from enum import IntEnum, auto


class NodeRole(IntEnum):
    COMPUTE = 0
    HOST_ONLY = auto()
    """Work that accelerators leave to the host: input, strings, results of varying size."""
    OFFLOAD = auto()
    """Runs its inner graph on a device, and blocks until that is done."""

    INPUT = auto()
    OUTPUT = auto()
    TRANSFER = auto()
    """One end of a copy between devices."""
    CONSTANT = auto()
    VARIABLE = auto()

    IDENTITY = auto()
    """Its output is its first input."""
    COPY = auto()
    """An operator of the user's that was simplified to a copy of its input."""
    ALIAS = auto()
    """Hands on tensors that exist already: a variable's value, or several inputs."""
    RESHAPE = auto()
    BARRIER = auto()
    """Only orders other nodes."""
    ASSERTION = auto()

    LOOP_ENTER = auto()
    LOOP_EXIT = auto()
    NEXT_ITERATION = auto()
    """Its edges close a loop."""
    BRANCH = auto()
    """Chooses or joins the paths of a condition or a loop."""


ENDS = frozenset({NodeRole.INPUT, NodeRole.OUTPUT})
CONTROL_FLOW = frozenset(
    {NodeRole.LOOP_ENTER, NodeRole.LOOP_EXIT, NodeRole.NEXT_ITERATION, NodeRole.BRANCH}
)
