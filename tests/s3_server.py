"""An S3-compatible server on loopback, in a process of its own."""

import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest

from opclock.io import remote

BUCKET = "s3://logs"
_MAIN = """
import logging, sys
from moto.server import ThreadedMotoServer
logging.disable()
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def serving_s3():
    """While it runs, this process and those that it starts reach it, and only it, as S3."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", _MAIN], **pipes) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        address = "http://127.0.0.1:" + re.fullmatch(r"(\d+)\n", process.stdout.readline())[1]
        urlopen(Request(f"{address}/logs", method="PUT")).close()
        settings = {
            "S3_ENDPOINT": address,
            "AWS_ENDPOINT_URL": address,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        remote._connect.cache_clear()
        yield


def upload(folder, url):
    with remote.file_system(url) as store:
        for path in filter(lambda it: it.is_file(), folder.rglob("*")):
            store.pipe_file(f"{url}/{path.relative_to(folder).as_posix()}", path.read_bytes())
