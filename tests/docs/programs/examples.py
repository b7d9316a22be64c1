"""Runs Python examples. Each page has its own names, and each example its own folder."""

import os
import re
import traceback
from itertools import groupby

from scenarios import scenario

import opclock
from docs.manual import furnish

_RECORDS = re.compile(r'(?:Callback|Writer|profile_onnx)\(\s*"([^"]+)"')


def run_examples(examples, given):
    """``given`` makes the names that the examples take for granted."""
    for _, of_page in groupby(examples, lambda it: it.page):
        names = {}
        for example in of_page:

            def run(folder, example=example, names=names):
                folder.mkdir()
                os.chdir(folder)
                try:
                    return _run(example, names, given, folder)
                except Exception:
                    return {"error": traceback.format_exc()}

            run.__name__ = example.place.replace("/", " ")
            scenario(run)


def _run(example, names, given, folder):
    recorded = _RECORDS.search(example.code)
    if not recorded:
        furnish(folder)
    names.update(given())
    exec(compile("\n" * (example.line - 1) + example.code, example.page, "exec"), names)
    return {"operators": len(opclock.load(recorded[1]).ops())} if recorded else {}
