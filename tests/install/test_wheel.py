"""Sources, to sdist, to wheel, to an environment with only the declared dependencies.

This needs no network, as it borrows the installed packages. matrix.py downloads them.
"""

import json
import os
import sys
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from packaging.requirements import Requirement

from install.installing import (
    ROOT,
    Environment,
    check_library_and_commands,
    copy_sources,
    output_of,
)

NOTICES = "opclock/server/static/THIRD_PARTY_NOTICES.txt"


def build(kind, sources, **settings):
    program = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    output_of(sys.executable, "-c", program, cwd=sources, **settings)
    (built,) = (sources / "dist").iterdir()
    return built


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    sources = copy_sources(tmp_path_factory.mktemp("sources"))
    (sources / "frontend/node_modules").symlink_to(ROOT / "frontend/node_modules")
    # A lock file that is newer than the borrowed packages would have them installed anew.
    os.utime(sources / "frontend/package-lock.json", (10**9, 10**9))
    unpacked = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(build("sdist", sources)) as sdist:
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)
        sdist.extractall(unpacked)
    return build("wheel", next(unpacked.iterdir()), env=os.environ | {"PATH": ""})


def needed_by(distribution, found):
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            needed = metadata.distribution(requirement.name)
            if found.setdefault(needed.name, needed) is needed:
                needed_by(needed, found)
    return found


@pytest.fixture(scope="module")
def user(wheel, tmp_path_factory):
    user = Environment(tmp_path_factory.mktemp("user"))
    pip = (sys.executable, "-m", "pip", "--python", user.python)
    output_of(*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    (packages,) = user.folder.glob("venv/lib/*/site-packages")
    installed = metadata.Distribution.at(next(packages.glob("opclock-*.dist-info")))
    borrowed = {
        Path(it.locate_file(file.parts[0]))
        for it in needed_by(installed, {}).values()
        for file in it.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for path in borrowed:
        (packages / path.name).symlink_to(path)
    return user


def test_the_wheel_holds_every_module_its_types_and_its_licence(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    package = ROOT / "plugin"
    assert {it.relative_to(package).as_posix() for it in package.rglob("*.py")} <= names
    assert "opclock/py.typed" in names
    assert any(it.endswith(".dist-info/licenses/LICENSE") for it in names)


def test_the_notices_hold_the_licence_of_each_bundled_library_and_of_no_tool(wheel):
    notices = zipfile.ZipFile(wheel).read(NOTICES).decode()
    # dagre has graphlib inlined.
    for name in ("preact", "@preact/signals", "@dagrejs/dagre", "@dagrejs/graphlib"):
        licence = (ROOT / "frontend/node_modules" / name / "LICENSE").read_bytes().decode()
        assert licence.strip() in notices.partition(f"\n{name} ")[2]
    assert "esbuild" not in notices


def test_the_library_and_the_commands_work(user):
    check_library_and_commands(user)


def test_tensorboard_finds_the_tab_and_serves_it(user):
    logs = user.write_run().parent
    flags = ("--logdir", logs, "--host=127.0.0.1", "--port=0", "--load_fast=false")
    with user.serving("python", "-m", "tensorboard.main", *flags) as address:

        def get(path):
            with build_opener(ProxyHandler({})).open(address + path.lstrip("/")) as response:
                return response.read()

        tab = json.loads(get("data/plugins_listing"))["opclock"]
        assert b"layout.worker" in get(tab["loading_mechanism"]["module_path"])
        assert json.loads(get("data/plugin/opclock/runs"))["runs"][0]["name"] == "offload"
