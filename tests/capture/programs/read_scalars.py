import json
import sys
from types import ModuleType

# TensorBoard's own switch for running without TensorFlow, which takes seconds to import.
sys.modules["tensorboard.compat.notf"] = ModuleType("notf")

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator  # noqa: E402

events = EventAccumulator(sys.argv[1], {"scalars": 0}).Reload()
tags = events.Tags()["scalars"]
json.dump({tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags}, sys.stdout)
