"""The counts that are compared beside the times."""

import opclock

RESNET = "kineto/resnet50-2021-06-v100-faster-input.json.gz"


def test_launches_and_copies_are_per_step_and_a_small_part_of_the_flops_is_left_out(corpus):
    """It has 8,772 kernels and copies 115,607,040 bytes in six steps."""
    run = opclock.load(corpus / RESNET)
    work = run.compare(run, warm_up=True)["work"]
    assert [(row["name"], row["new"], row["change"]) for row in work] == [
        ("kernel_launches", 1462, 0),
        ("bytes_copied", 19_267_840, 0),
    ]


def test_copies_of_unknown_size_give_no_figure(corpus):
    run = opclock.load(corpus / "tf-timeline/mnist-gpu-merged5.timeline.json")
    assert [row["name"] for row in run.compare(run)["work"]] == ["kernel_launches"]
