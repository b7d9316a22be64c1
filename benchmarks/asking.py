"""A real ``opclock view``, and timed requests to it."""

import gzip
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from measuring import OPCLOCK, serving


class Answer(NamedTuple):
    value: Any
    ms: float
    size: int
    """Of the JSON, unzipped."""


def ask(address: str, route: str, **parameters: object) -> Answer:
    """Asks again for as long as the run is loading, as the page does."""
    url = f"{address}{route}?{urlencode(parameters, doseq=True)}"
    began = time.perf_counter()
    while True:
        with urlopen(Request(url, headers={"Accept-Encoding": "gzip"})) as response:
            body = response.read()
        if response.status != 202:
            ms = (time.perf_counter() - began) * 1000
            text = gzip.decompress(body) if response.headers["Content-Encoding"] else body
            return Answer(json.loads(text), ms, len(text))


@contextmanager
def viewing(file: Path) -> Iterator[tuple[str, str]]:
    """Yield the address and the run's name. The run is not loaded until it is asked about."""
    with serving(*OPCLOCK, "view", file.parent, "--port=0", "--no-browser") as address:
        [run] = ask(address, "runs").value["runs"]
        yield address, run["name"]
