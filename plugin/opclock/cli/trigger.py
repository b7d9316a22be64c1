"""``opclock trigger``."""

from typing import Annotated

import typer

from opclock.capture.files import manifests_in
from opclock.capture.on_demand import request_steps
from opclock.cli.record import print_recorded
from opclock.model.errors import InputError
from opclock.store.loading import is_folder


def trigger(
    logdir: Annotated[str, typer.Argument(help="The folder that the job records into.")],
    steps: Annotated[int, typer.Option(min=1, help="How many steps to record.")] = 5,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for them.")] = 600,
) -> None:
    """Make a running job record its next steps, on every rank. It must record on demand."""
    if "://" not in logdir and not is_folder(logdir):
        raise InputError(logdir, "there is no such folder")
    earlier = manifests_in(logdir)
    request_steps(logdir, steps, timeout, lambda text: print(text, flush=True))
    captures = sorted(manifests_in(logdir) - earlier)
    if not captures:
        raise InputError(
            logdir, "the job saved no steps. It ended first, or its log says why it could not."
        )
    print_recorded(captures, logdir)
