"""Print xprof's host self time by operator type, in nanoseconds."""

import json
import sys
from collections import Counter

from xprof.convert.raw_to_tool_data import xspace_to_tool_data

data, _ = xspace_to_tool_data([sys.argv[1]], "framework_op_stats", {})
table = json.loads(data)[0]
columns = [column["id"] for column in table["cols"]]
times = Counter()
for cells in table["rows"]:
    row = dict(zip(columns, (cell["v"] for cell in cells["c"]), strict=True))
    times[row["type"]] += row["total_self_time"] * 1000
json.dump(times, sys.stdout)
