"""What is worth changing in a run, with the evidence and a bound on the gain."""

from opclock.analysis.findings import (
    communication,
    from_efficiency,
    from_gaps,
    from_ledger,
    from_memory,
    from_operators,
    from_source,
)
from opclock.analysis.findings.finding import Evidence, Finding
from opclock.analysis.ledger.accounts import ledger
from opclock.analysis.subset import Subset
from opclock.memo import memoized
from opclock.model.trace import Trace

__all__ = ["Finding", "findings"]

_CHECKS = (
    from_ledger.input_bound,
    from_ledger.compilation,
    from_source.slow_python,
    from_gaps.late_host,
    from_gaps.start_up,
    from_gaps.graph_capture,
    from_gaps.queued_work,
    from_gaps.blocking_sync,
    from_ledger.exposed_copies,
    communication.exposed_communication,
    communication.straggler,
    from_operators.cpu_island,
    from_operators.layout_transposes,
    from_efficiency.slow_precision,
    from_efficiency.unaligned_sizes,
    from_efficiency.unfused_chains,
    from_memory.memory_growth,
    from_memory.unused_reserve,
    from_memory.checkpointing,
)


@memoized
def findings(trace: Trace, subset: Subset) -> list[Finding]:
    """By predicted saving, or else by the bound. The savings overlap, and must not be added."""
    wall, entries = ledger(trace, subset) or (0, None)
    if not wall or entries is None:
        return []
    evidence = Evidence(trace, subset, wall, entries)
    found = [finding for check in _CHECKS if (finding := check(evidence))]
    return sorted(found, key=_worth, reverse=True)


def _worth(finding: Finding) -> tuple[int, int]:
    predicted = finding.predicted_saving_ns
    return finding.saving_ns if predicted is None else predicted, finding.saving_ns
