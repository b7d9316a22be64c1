"""Constructed Kineto traces: one operator after another, each with its kernel."""

import json

import opclock

H100 = {"name": "NVIDIA H100 80GB HBM3", "numSms": 132, "totalGlobalMem": 85018279936}
BF16 = "c10::BFloat16"


def call(name, *inputs, dtype=BF16, kernel="kernel", us=100):
    """A list is a tensor's shape, and any other input a scalar. ``kernel=None`` launches none."""
    arguments = {
        "Input Dims": [value if isinstance(value, list) else [] for value in inputs],
        "Input type": [dtype if isinstance(value, list) else "Scalar" for value in inputs],
        "Concrete Inputs": ["" if isinstance(value, list) else str(value) for value in inputs],
    }
    return name, arguments, kernel, us


def write_calls(path, *calls, device=H100):
    events, now = [], 1000

    def add(category, name, start, duration, arguments, track=(1, 1)):
        place = {"pid": track[0], "tid": track[1], "ts": start, "dur": duration}
        events.append({"ph": "X", "cat": category, "name": name, "args": arguments} | place)

    for number, (name, arguments, kernel, duration) in enumerate(calls, 1):
        add("cpu_op", name, 100 + 10 * number, 8, arguments)
        add("cuda_runtime", "cudaLaunchKernel", 102 + 10 * number, 4, {"correlation": number})
        if kernel:
            launched = {"correlation": number, "device": 0, "stream": 7}
            add("kernel", kernel, now, duration, launched, (0, 7))
            now += duration
    path.parent.mkdir(parents=True, exist_ok=True)
    trace = {"schemaVersion": 1, "deviceProperties": [{"id": 0} | device], "traceEvents": events}
    path.write_text(json.dumps(trace))
    return path


def run_of(folder, *calls, device=H100):
    return opclock.load(write_calls(folder / "trace.json", *calls, device=device))
