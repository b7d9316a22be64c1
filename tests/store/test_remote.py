import gzip
import json
import os
import subprocess
import sys

import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import opclock
from jobs import write_job, write_rank
from opclock import bench
from opclock.io import remote, storage
from opclock.io.source import Source
from opclock.store.discovery import find_runs
from s3_server import BUCKET, serving_s3, upload
from small_runs import write_step


@pytest.fixture(scope="module", autouse=True)
def s3():
    with serving_s3():
        yield


@pytest.fixture
def url(request):
    return f"{BUCKET}/{request.node.originalname}"


def test_a_bucket_gives_the_runs_and_the_numbers_of_a_folder(tmp_path, url):
    write_job(tmp_path / "job", 3, {1: 500})
    write_step(tmp_path / "sweep" / "a b", 1)
    write_step(tmp_path / ".hidden", 1)
    packed = tmp_path / "job" / "rank2.pt.trace.json"
    packed.with_suffix(".json.gz").write_bytes(gzip.compress(packed.read_bytes()))
    packed.unlink()
    upload(tmp_path, url)
    assert [it.name for it in find_runs(url + "/")] == ["job", "sweep/a b"]
    for run in ("job", "sweep/a b"):
        assert opclock.load(url, run=run).ops() == opclock.load(tmp_path, run=run).ops()
    [source] = opclock.load(f"{url}/job/rank0.pt.trace.json").summary()["sources"]
    assert source["path"] == f"{url}/job/rank0.pt.trace.json"


def test_a_file_is_read_whole_in_growing_requests_and_from_any_position(tmp_path, url):
    content = os.urandom(3_000_000)
    (tmp_path / "noise").write_bytes(content)
    upload(tmp_path, url)
    assert Source(f"{url}/noise").read_bytes() == content
    with Source(f"{url}/noise").open() as file:
        file.seek(2_000_000)
        file.read(10)
        file.seek(500_000, os.SEEK_CUR)
        assert file.read() == content[2_500_010:]


def test_an_object_replaced_at_once_by_one_of_its_size_is_not_served_from_the_cache(tmp_path, url):
    times = []
    for late_us in (0, 400):
        path = write_rank(tmp_path, 0, late_us, kernels=100)
        path.write_bytes(path.read_bytes().ljust(200_000))
        upload(tmp_path, url)
        times.append(opclock.load(url).ops(search="aten::mm")[0]["device_ns"])
    assert times == [12_000_000, 13_200_000]


def test_the_writer_saves_captures_and_step_times(tmp_path, url, monkeypatch):
    monkeypatch.setattr("opclock.capture.scalars._UPLOAD_INTERVAL_S", 0)
    write_step(tmp_path, 3)
    with opclock.Writer(url, steps=100) as writer:
        writer.add_run_metadata((tmp_path / "step_3.runmetadata.pb").read_bytes(), 3)
        for step in range(4):
            with writer.step(step):
                pass
    assert opclock.load(url).ops() == opclock.load(tmp_path).ops()
    [name] = storage.file_names(url)
    (tmp_path / name).write_bytes(Source(f"{url}/{name}").read_bytes())
    events = LegacyEventFileLoader(str(tmp_path / name)).Load()
    assert [it.step for it in events if it.summary.value] == [0, 1, 2, 3]


def test_a_benchmark_is_saved(url):
    bench.measure(lambda: None, number=1, repeat=3, logdir=url)
    assert opclock.load(url).summary()["steps"] == 3


def test_a_role_that_may_only_put_objects_under_a_prefix_can_record(url, monkeypatch, caplog):
    with remote.file_system(url) as store, monkeypatch.context() as patch:
        call = store._call_s3

        async def limited(method, *args, **kwargs):
            if method != "put_object" or not f"{BUCKET}/{kwargs['Key']}".startswith(url):
                raise PermissionError("Access Denied")
            return await call(method, *args, **kwargs)

        store.invalidate_cache()
        patch.setattr(store, "_call_s3", limited)
        bench.measure(lambda: None, number=1, repeat=3, logdir=url)
    assert "cannot save" not in caplog.text
    assert opclock.load(url).summary()["steps"] == 3


def test_a_bucket_that_does_not_exist_costs_one_warning_and_is_not_created(caplog):
    with opclock.Writer("s3://mistyped/train") as writer:
        for step in range(2):
            writer.add_run_metadata(b"\n\x00", step)
    [warning] = caplog.messages
    assert "cannot save to s3://mistyped/train: s3://mistyped does not exist" in warning
    with remote.file_system(BUCKET) as store:
        assert not store.exists("s3://mistyped")


@pytest.mark.parametrize(
    ("path", "cause"), [(f"{BUCKET}/absent", "No such file"), ("nosuch://a/b", "not known: nosuch")]
)
def test_what_cannot_be_reached_is_named_with_the_cause(path, cause):
    with pytest.raises(opclock.InputError, match=f"^{path}: .*{cause}"):
        opclock.load(path)


def test_a_bucket_is_ingested_by_worker_processes(tmp_path, url):
    upload(write_job(tmp_path, 4), f"{url}/job")
    command = [sys.executable, "-m", "opclock", "ingest", url, "--jobs=1", "--format=json"]
    [row] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]
    assert (row["run"], row["status"], row["ranks"], row["decoded"]) == ("job", "prepared", 4, 4)
