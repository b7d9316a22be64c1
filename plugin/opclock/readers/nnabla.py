"""The CSV of nnabla's GraphProfiler: the mean forward and backward time of each function."""

import re
from collections import Counter

from opclock.decode.printed import Layout, PrintedTable, has_table, last_report
from opclock.decode.printed_numbers import NS_PER, Numbers
from opclock.io.source import ReadOptions, Source
from opclock.model.operators import HOST, Operator, Phase, ReportedTime
from opclock.model.recording import Recording
from opclock.readers.reader import Reader

FORMAT = "nnabla-csv"
_PHASES: tuple[Phase, ...] = ("forward", "backward")
_LAYOUT = Layout(
    required=("function_name", "parameter_scope", *_PHASES),
    optional=("inputs_shape", "args_info", "forward_n_run", "backward_n_run"),
    numbers=_PHASES,
    total="forward all",
)


def _read(source: Source, options: ReadOptions) -> list[Recording]:
    recording = Recording(source.path, FORMAT, is_one_step=True)
    table = last_report(source, _LAYOUT, recording.diagnostics)
    scale = NS_PER.get(_setting(table, "time scale").removesuffix("s") + "s")
    if scale is None or not _setting(table, "time scale"):
        raise source.error(
            f"line {table.header.number}: the times have no unit. Keep the line 'time scale,m' "
            "above this header (m, u or n, for milli-, micro- or nanoseconds)."
        )
    source.cut_short |= table.total is None
    device = _device(table)
    numbers = Numbers(source, table.rows, _PHASES)
    uses: Counter[str] = Counter()
    for row in table.rows:
        scope, function = row.get("parameter_scope"), row.get("function_name")
        name = f"{scope}/{function}" if scope else function
        uses[name] += 1
        if uses[name] > 1:
            name = f"{name}_{uses[name]}"
        for phase in _PHASES:
            operator = Operator(name, function, device=device, scope=scope, phase=phase)
            time = numbers.scaled(row, phase, scale)
            recording.reported.append(
                ReportedTime(
                    recording.operators[operator],
                    # On a GPU the time holds the launch, the kernels and a synchronisation.
                    host_ns=time if device == HOST else None,
                    total_ns=time,
                    shape=row.get("inputs_shape").strip("[]"),
                )
            )
    return [recording]


def _setting(table: PrintedTable, name: str) -> str:
    pattern = re.compile(rf"\b{name.replace(' ', '[ _]')}\W+(\w+)", re.IGNORECASE)
    found = (pattern.search(line) for line in reversed(table.above))
    return next((match[1].lower() for match in found if match), "")


def _device(table: PrintedTable) -> str:
    extension = _setting(table, "ext name")
    if extension in ("cuda", "cudnn"):
        return f"GPU:{_setting(table, 'device id') or 0}"
    return HOST if extension == "cpu" else ""


READERS = (Reader(FORMAT, lambda source: has_table(source, _LAYOUT), _read),)
