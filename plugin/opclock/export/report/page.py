"""The report's file: the dashboard's code, and data in parts that are unpacked when needed."""

import base64
import hashlib
from collections.abc import Iterator
from html import escape
from importlib.resources import files

import msgspec

from opclock.io.inflate import deflate
from opclock.model.recording import Interner

_STATIC = files("opclock") / "server" / "static"


class Parts:
    """Gzipped JSON in Base64, in which no name from a trace can be taken for markup."""

    def __init__(self) -> None:
        self._numbers: Interner[str] = Interner()

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    @property
    def size(self) -> int:
        return sum(map(len, self))

    def add(self, value: object) -> int:
        """Its number. Equal values share one."""
        packed = deflate(msgspec.json.encode(value))
        return self._numbers[base64.b64encode(packed).decode()]


def static_text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def page(title: str, parts: Parts) -> Iterator[str]:
    """The last part lists the others."""
    script = static_text("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; worker-src blob:; "
        "style-src 'unsafe-inline'; img-src data:"
    )
    yield f"""<!doctype html>
<html lang="en" data-standalone>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{escape(title)} · Opclock</title>
<link rel="icon" href="data:,">
<style>{static_text("report.css")}</style>
<template id="licences">{escape(static_text("THIRD_PARTY_NOTICES.txt"))}</template>
"""
    for part in parts:
        yield f'<script type="application/gzip">{part}</script>\n'
    yield f"""<script type="module">{script}</script>
</head>
<body>
<p id="unscripted">This report needs scripts. If this line stays, download the file and open it in a
browser: many CI servers and mail programs block scripts.</p>
</body>
</html>
"""
