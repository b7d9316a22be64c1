"""The order in which XLA's events are read."""

from opclock.model.recording import Recording
from opclock.readers.xplane.gpu import Compiled
from opclock.readers.xplane.host import HostEvents
from opclock.readers.xplane.plane import Plane
from opclock.readers.xplane.xla.cpu import add_cpu_instructions
from opclock.readers.xplane.xla.executions import Executions
from opclock.readers.xplane.xla.kernels import Kernels
from opclock.readers.xplane.xla.launches import is_launching
from opclock.readers.xplane.xla.modules import Modules
from opclock.readers.xplane.xla.runtime import label_runtime
from opclock.readers.xplane.xla.tpu import add_tpu


def add_xla(
    host: HostEvents,
    gpus: list[Plane],
    tpus: list[Plane],
    metadata: list[Plane],
    recording: Recording,
) -> list[Compiled | None]:
    """Relabel the host's events and add the modules' own. Returns what each GPU ran of them."""
    has_instructions = any(plane.has("hlo_module").any() for plane in (host.plane, *gpus))
    if not (
        tpus
        or has_instructions
        or any(is_launching(event_type.name) for event_type in host.plane.types)
    ):
        return [None] * len(gpus)
    modules = Modules(metadata, recording)
    executions = Executions(host, modules, recording)
    add_cpu_instructions(executions)
    compiled = list(map(Kernels(executions).compiled_in, gpus))
    for plane in tpus:
        add_tpu(plane, executions)
    label_runtime(executions, executions.label_launches())
    modules.add_graphs()
    return compiled
