"""Real installs from PyPI, each opened in a browser. They take minutes: ``make test-install``.

The oldest releases have no wheels for a Python after 3.11: name an older in ``OLDEST_PYTHON``.
"""

import json
import os
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from playwright.sync_api import expect

from browser.conftest import browser, page  # noqa: F401
from install.installing import Environment, check_library_and_commands, copy_sources, output_of

OLDEST_PYTHON = os.environ.get("OLDEST_PYTHON") or sys.executable


def floors(wheel):
    """The oldest release of each dependency that the wheel admits."""
    (declared,) = metadata.distributions(name="opclock", path=[str(wheel)])
    requirements = (it for it in map(Requirement, declared.requires) if not it.marker)
    return {
        it.name: next(bound.version for bound in it.specifier if bound.operator == ">=")
        for it in requirements
    }


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Built as for a release, on a machine with no Node."""
    builder = Environment(tmp_path_factory.mktemp("builder"), sys.executable)
    sources = copy_sources(tmp_path_factory.mktemp("sources"))
    git = ("git", "-C", sources, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Sources")):
        output_of(*git, *command)
    builder.run("pip", "install", "build")
    builder.run("python", "-m", "build", "--outdir", "dist", sources)
    (wheel,), (sdist,) = (builder.folder.glob(f"dist/*{it}") for it in (".whl", ".tar.gz"))
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{Path(sources).as_uri()}"}


@pytest.mark.parametrize(
    ("source", "oldest"),
    [
        ("wheel", "nothing"),
        ("sdist", "everything"),
        ("git", "nothing"),
        ("wheel", "tensorboard"),
        ("wheel", "protobuf"),
    ],
)
def test_install(packages, tmp_path, page, source, oldest):  # noqa: F811
    pins = {k: v for k, v in floors(packages["wheel"]).items() if oldest in (k, "everything")}
    user = Environment(tmp_path, OLDEST_PYTHON if pins else sys.executable)
    user.run("pip", "install", packages[source], *(f"{k}=={v}" for k, v in pins.items()))
    listed = json.loads(user.run("pip", "list", "--format=json"))
    versions = {it["name"].lower(): it["version"] for it in listed}
    assert all(Version(versions[name]) == Version(floor) for name, floor in pins.items())
    print(user.run("python", "-V").strip(), {it: versions[it] for it in floors(packages["wheel"])})

    check_library_and_commands(user)
    logs = user.write_run().parent
    with user.serving("tensorboard", "--logdir", logs, "--host=127.0.0.1", "--port=0") as address:
        page.goto(f"{address}#opclock")
        check_dashboard(page.frame_locator("iframe[src*='name=opclock']"))
        page.goto("about:blank")
    with user.serving("opclock", "view", logs, "--port=0", "--no-browser") as address:
        page.goto(address)
        check_dashboard(page)
        page.goto("about:blank")


def check_dashboard(tab):
    tab.get_by_role("tab", name="Operators").click()
    expect(tab.locator("[data-key='net/mm'] [data-field=total_ns]")).to_have_text("600.00 µs")
    # The graph is laid out by a script of its own.
    tab.get_by_role("tab", name="Graph").click()
    expect(tab.get_by_text("Host side of the call")).to_be_visible()
