"""What the manual says outside the examples that are run."""

import inspect
import re

import pytest
import typer

import opclock
from docs.manual import EXAMPLES, FENCED, PAGES, ROOT, name_of
from opclock.cli.app import build_app
from opclock.readers.registry import readers

COMMANDS = typer.main.get_command(build_app()).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links(page):
    """Each relative link's file and anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def named_in(page):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose(ROOT / page)))))


@each_page
def test_links_resolve(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_linked_from_the_readme_or_the_table_of_formats():
    linked = {file for page in ("README.md", "docs/formats.md") for file, _ in links(ROOT / page)}
    assert set(PAGES[1:]) - linked == set()


def test_no_example_escapes_by_its_language():
    known = ("python", "sh", "text", "json", "csv", "yaml")
    assert [it.place for it in EXAMPLES if it.language not in known] == []


@each_page
def test_commands_and_flags_exist(page):
    shell = [it.code for it in EXAMPLES if (it.page, it.language) == (name_of(page), "sh")]
    quoted = "\n".join([*re.findall(r"`([^`]+)`", prose(page)), *shell])
    for name, rest in re.findall(r"^opclock ([a-z]+)\b([^|#\n]*)", quoted, re.MULTILINE):
        flags = {it for param in COMMANDS[name].params for it in param.opts + param.secondary_opts}
        own = rest.partition(" -- ")[0]  # What follows is the recorded program's command line.
        assert set(re.findall(r"--[\w-]+", own)) <= {*flags, "--help"}, name


def test_the_references_leave_nothing_out():
    assert set(COMMANDS) <= named_in("docs/command-line.md")
    assert {it.format for it in readers()} <= named_in("docs/formats.md")
    methods = (it for kind in (opclock.Run, opclock.Writer) for it in dir(kind) if it[0] != "_")
    assert {*opclock.__all__, *opclock.bench.__all__, *methods} <= named_in("docs/python.md")


@pytest.mark.parametrize("method", [name for name in dir(opclock.Run) if name[0] != "_"])
def test_the_python_reference_names_each_argument(method):
    row = re.search(rf"^\| \[`{method}`\].*", prose(ROOT / "docs/python.md"), re.MULTILINE)[0]
    arguments = set(inspect.signature(getattr(opclock.Run, method)).parameters)
    assert arguments - {"self", "step", "rank"} <= set(re.findall(r"`(\w+)`", row))
