"""Runs at the start of every Python process under ``opclock record``, by way of ``PYTHONPATH``."""

import importlib.util
import json
import os
import sys


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    # The environment's own module of this name comes first: it may be what finds opclock.
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = ours
    settings = json.loads(os.environ.get("OPCLOCK_RECORD", "{}"))
    # A process can outlive the command.
    if not os.path.isdir(settings.get("workspace", "")):
        return
    try:
        from opclock.capture.automatic.hooks import install
    except ImportError as error:
        problem = f"{sys.executable} cannot import opclock ({error}). Install it there."
        with open(os.path.join(settings["workspace"], f"{os.getpid()}.json"), "w") as file:
            json.dump({"problem": problem}, file)
    else:
        install(**settings)


_start()
