"""Printed tables and reports, which have totals but no timestamps."""

from opclock.readers.reader import Reader
from opclock.readers.reports import mxnet, nnabla, tfprof, tvm_debug, tvm_graph, tvm_report

READERS: tuple[Reader, ...] = (
    tvm_graph.READER,
    *tvm_report.READERS,
    *mxnet.READERS,
    tvm_debug.READER,
    nnabla.READER,
    tfprof.READER,
)
