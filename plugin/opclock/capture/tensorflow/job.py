"""Finds this process's place among the workers of a TensorFlow job."""

import json
import os

from tensorflow.python.eager import context

from opclock.capture.files import Place

_LAUNCHERS = (
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("RANK", "WORLD_SIZE"),
)
_JOB_ORDER = ("chief", "master", "worker")


def place_in_job() -> Place | None:
    """From the cluster that the process has joined, else ``TF_CONFIG``, else its launcher."""
    if server := getattr(context.context_safe(), "_collective_ops_server_def", None):
        sizes = {job.name: len(job.tasks) for job in server.cluster.job}
        return _place(sizes, server.job_name, server.task_index)
    config = json.loads(os.environ.get("TF_CONFIG") or "{}")
    if config.get("cluster") and (task := config.get("task")):
        sizes = {job: len(tasks) for job, tasks in config["cluster"].items()}
        return _place(sizes, task["type"], int(task.get("index", 0)))
    for rank, size in _LAUNCHERS:
        if os.environ.get(rank, "").isdecimal() and os.environ.get(size, "").isdecimal():
            return Place(int(os.environ[rank]), int(os.environ[size]))
    return None


def _place(sizes: dict[str, int], job: str, task: int) -> Place:
    """The chief comes first. Other tasks, such as an evaluator, come after the last worker."""
    order = [*_JOB_ORDER, *sorted({job, *sizes} - set(_JOB_ORDER))]
    before = sum(sizes.get(name, 0) for name in order[: order.index(job)])
    return Place(before + task, sum(sizes.get(name, 0) for name in _JOB_ORDER))
