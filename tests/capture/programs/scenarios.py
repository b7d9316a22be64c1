"""Runs many scenarios in one process, because importing a framework takes longer than they do."""

import json
import logging
import sys
from logging.handlers import BufferingHandler
from pathlib import Path

FOLDER = Path(sys.argv[1])
_results = {}


def scenario(function):
    """Call it now with a log directory of its own, and save its result and opclock's warnings."""
    handler = BufferingHandler(capacity=1000)
    logging.getLogger("opclock").handlers = [handler]
    result = function(FOLDER / function.__name__)
    warnings = [record.getMessage() for record in handler.buffer]
    _results[function.__name__] = {"result": result, "warnings": warnings}
    (FOLDER / "results.json").write_text(json.dumps(_results))
