"""The rows of any grouping."""

from opclock.analysis.efficiency.roofs import NOT_GIVEN, GivenPeaks
from opclock.analysis.operators.class_rows import class_rows
from opclock.analysis.operators.grouping import GroupBy
from opclock.analysis.operators.region_rows import region_rows
from opclock.analysis.operators.table import OperatorRow, operator_rows
from opclock.analysis.subset import Subset
from opclock.columns.records import Records
from opclock.model.trace import Trace


def grouped_rows(
    trace: Trace,
    by: GroupBy,
    subset: Subset,
    device: str | None,
    critical: bool = False,
    peaks: GivenPeaks = NOT_GIVEN,
    fold: bool = False,
) -> Records[OperatorRow]:
    if fold:
        return operator_rows(trace, by, subset, device, critical, peaks, fold)
    if by == "class":
        return Records.of(OperatorRow, class_rows(trace, subset, device, critical, peaks))
    if by == "region":
        return Records.of(OperatorRow, region_rows(trace, subset, device, critical, peaks))
    return operator_rows(trace, by, subset, device, critical, peaks)
