import contextlib
import io
import json
import sys

from opclock.cli.app import main

QUICK = {"repeat": 2, "number": 2, "warmup": 1}


def summarised(profile):
    return {
        "layers": [
            {
                "name": it.name,
                "type": it.type,
                "shapes": it.shapes,
                "arguments": it.arguments,
                "passes": "F" * bool(it.forward) + "B" * bool(it.backward),
                "reason": it.reason,
            }
            for it in profile.layers
        ],
        "whole": [it.name for it in (profile.forward, profile.backward, profile.step) if it],
        "states_backward_overhead": "Each backward time includes about" in str(profile),
        "warnings": [it.code for it in profile.warnings],
    }


def command(*arguments):
    """The JSON of `opclock bench`, run in this process, which has the framework loaded."""
    sys.argv = [
        "opclock",
        "bench",
        *map(str, arguments),
        "--format=json",
        "--repeat=2",
        "--number=1",
    ]
    output = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        main()
    return json.loads(output.buffer.getvalue())
