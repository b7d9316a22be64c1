import os

import pytest

from opclock.store import decoding


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPCLOCK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def decoded(monkeypatch):
    """The files that this process decodes, each by its name and its folder's."""
    names, decode = [], decoding._decode

    def noting(path, *arguments):
        names.append("/".join(path.split(os.sep)[-2:]))
        return decode(path, *arguments)

    monkeypatch.setattr(decoding, "_decode", noting)
    return names
