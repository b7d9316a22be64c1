"""A run from the cache is the run that was read, in every field and every answer."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from answers import answers, spelled_out
from jobs import write_job
from opclock.io.source import ReadOptions
from opclock.model.errors import InputError
from opclock.store.cache import Cache
from opclock.store.loading import files_of_run, load_files, run_key

SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("*.*"))


def check_reopened(paths, decoded):
    cache = replace(Cache.of_user(), keeps_all=True)
    fresh = load_files(paths, cache=cache)
    fields, answered = spelled_out(fresh), answers(fresh)
    decoded.clear()
    reopened = load_files(paths, cache=cache)
    assert spelled_out(reopened) == fields
    assert answers(reopened) == answered
    # Linked again, from the files' own entries.
    Path(cache.folder, f"{run_key(files_of_run(paths), ReadOptions())}.opclock").unlink()
    assert spelled_out(load_files(paths, cache=cache)) == fields
    assert decoded == []


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_each_format(sample, decoded):
    try:
        load_files([str(sample)])
    except InputError:
        pytest.skip("it is no run by itself")
    check_reopened([str(sample)], decoded)


def test_a_job(tmp_path, decoded):
    job = write_job(tmp_path / "job", 3, {1: 2000})
    check_reopened(sorted(map(str, job.iterdir())), decoded)


def test_a_real_trace(corpus, tmp_path, decoded):
    files = [shutil.copy(it, tmp_path) for it in sorted(corpus.glob("kineto/nccl-128rank-*"))]
    check_reopened(files, decoded)
