"""The findings of the corpus's runs. Each verdict is model-labelled, from the run's events."""

import pytest

import opclock

# For each run: its findings with their shares of wall time, and what the events show.
VERDICTS = {
    # One runtime call of 29.9 s, and 11 s in the first convolutions.
    "kineto/alexnet-a100-sync.json.gz": {"start_up": 0.95},
    # Kernels of 3 to 8 µs, nearly each of which starts as soon as it is launched.
    "kineto/bert-h100.json.gz": {"launch_bound": 0.93},
    "kineto/bert-mi300x.json.gz": {"launch_bound": 0.88},
    "kineto/vit-h100.json.gz": {"launch_bound": 0.84},
    "kineto/vllm-b200.json.gz": {"launch_bound": 0.86},
    "kineto/resnet-ddp-nccl-a100.json.gz": {"launch_bound": 0.76, "exposed_communication": 0.06},
    "tf-timeline/mnist-xla.timeline.json": {"launch_bound": 0.63},
    # The device is busy for over 90% of the time.
    "kineto/mtia-inference.json.gz": {},
    # So is this one. Its norms and rotary embeddings are rows of eager elementwise kernels.
    "kineto/qwen-mi300x.json.gz": {"unfused_chains": 0.14},
    # Kernels start up to 60 ms after their launch, with nothing recorded in between.
    "kineto/nccl-128rank-rank0.json.gz": {"exposed_communication": 0.27, "queued_work": 0.25},
    "kineto/nccl-128rank-rank1.json.gz": {"exposed_communication": 0.25, "queued_work": 0.21},
    # A graph replay whose gaps total 25 µs. Its first copy starts 7.8 ms after its launch.
    "kineto/vllm-graph-replay.json.gz": {"queued_work": 0.41},
    # The longest gaps end with the copy of a batch, after the wait for it.
    "kineto/resnet50-2021-01-bare-array.pt.trace.json.gz": {"input_bound": 0.22},
    "tf-runmetadata/mnist-train.runmetadata.pbtxt": {"input_bound": 0.33},
    # These convolve with cuDNN's float kernels, and run batch norm, add and ReLU one by one.
    "kineto/resnet50-2021-06-v100.pt.trace.json.gz": {
        "input_bound": 0.33,
        "slow_precision": 0.30,
        "unfused_chains": 0.07,
    },
    "kineto/resnet50-2021-06-v100-faster-input.json.gz": {
        "input_bound": 0.23,
        "slow_precision": 0.35,
        "unfused_chains": 0.08,
    },
    "kineto/resnet50-2021-06-v100-four-workers.json.gz": {
        "slow_precision": 0.39,
        "unfused_chains": 0.08,
    },
    # One launch of 6.5 ms, in the first aten::add_.
    "kineto/rocm-mi250-minitoy.json.gz": {"start_up": 0.68},
    # The host works for 269 ms before the first copy. After it, the kernels run back to back.
    # Of that, 76 ms are in the frames of the image processor's `normalize`.
    "kineto/timesformer-mi300x.json.gz": {"host_bound": 0.69, "slow_python": 0.19},
    # The first MatMul takes 113 ms to launch, and the first Conv2D 4 ms.
    "tf-timeline/mnist-gpu-merged5.timeline.json": {"start_up": 0.95},
    "tf-timeline/mnist-gpu-step0.timeline.json": {"start_up": 0.99},
    "tf-runmetadata/tfprof-testdata.run_meta.pb": {"start_up": 0.86},
    # nrt_load takes 13.6 ms of 16 ms.
    "neuron/system-trace": {"start_up": 0.84},
    # Seconds pass outside the launches, which take milliseconds in all.
    "tenstorrent/integral-image.ops.csv": {"host_bound": 1.0},
    "tenstorrent/large.ops.csv": {"host_bound": 0.99},
    # Each call takes 2.8 ms to dispatch a program that runs for 0.4 ms.
    "xplane/jax-mi300-conv-legacy.xplane.pb": {"host_bound": 0.77},
    # The host mostly waits in block_until_ready while the GPUs idle, and nothing shows why.
    "xplane/jax-mi300-conv.xplane.pb": {},
    # Long copies to the device, with no kernel beside them.
    "xplane/keras-gpu": {"exposed_copies": 0.15, "slow_precision": 0.26},
    "mxnet/mnist-cnn-gpu.profile.json": {"exposed_copies": 0.26},
    "xplane/tpu-inference.xplane.pb": {"exposed_copies": 0.83},
    # All-reduces on gloo's threads, with nothing else recorded.
    "kineto/gloo-cpu.json.gz": {"exposed_communication": 0.86},
    # Transposes that the layout optimizer added.
    "tf-runmetadata/alexnet-train.stepstats.pbtxt": {"layout_transposes": 0.07},
    # No kernels, or no host operators, were recorded, so no gap can be blamed on the host.
    "onnxruntime/mlp-t4-cuda.json": {},
    "tf-timeline/mnist-no-gpu-tracer.timeline.json": {},
    "tf-runmetadata/dynamic-stitch.runmetadata.pbtxt": {},
    "neuron/baseline_bf16_s512.ntff": {},
    "qnn/resnet50.csv": {},
    # Pinned copies run back to back on the kernels' stream, for 921 ms on each GPU.
    "nsight/pytorch-2gpu.sqlite": {"exposed_copies": 0.95},
    # Five kernels of under 2 µs, between calls that load a module and instantiate a graph.
    "nsight/cuda-graph.sqlite": {"host_bound": 0.83},
    # 1,310 RCCL kernels run for 4.2 s, three of them for 1.8 s. No host call was recorded.
    "rocprof/kernels.json.gz": {"exposed_communication": 0.26},
    # Constructed. The island's copy back to the device takes 2 ms of 10 ms.
    "constructed/reports/island": {"cpu_island": 0.215},
    "constructed/reports/one-gap.json": {"host_bound": 0.71},
    "constructed/reports/lost-kernels.json": {},
    "constructed/reports/tracer-stops.json": {},
}


@pytest.mark.parametrize("path", VERDICTS)
def test_a_run_has_the_findings_that_its_events_support(corpus, path):
    findings = opclock.load(corpus / path).overview()["findings"]
    shares = {finding["code"]: finding["saving_share"] for finding in findings}
    assert shares == pytest.approx(VERDICTS[path], abs=0.01)
