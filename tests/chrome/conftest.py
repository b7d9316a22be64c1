import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write events as a Chrome trace, and return its path."""

    def write(events, name="trace.json", **fields):
        path = tmp_path / name
        path.write_text(json.dumps({**fields, "traceEvents": events}))
        return path

    return write
