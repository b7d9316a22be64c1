"""The dashboard with no TensorBoard around it, for this machine alone."""

import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING

from werkzeug import Request, Response
from werkzeug.exceptions import SecurityError
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.wsgi import get_host

from opclock.model.errors import QueryError
from opclock.server.app import App

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

LOOPBACK = "127.0.0.1"
_USUAL_PORT = 6116
_PAGE = """<!doctype html>
<html lang="en" data-standalone>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Opclock</title>
<link rel="icon" href="data:,">
<script type="module" src="start.js"></script>
<body></body>
</html>
"""
_FILES = {
    "/": (_PAGE, "text/html"),
    "/start.js": ('import { render } from "./static/index.js";\nrender();\n', "text/javascript"),
}
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


class _Standalone:
    def __init__(self, app: App) -> None:
        self._app = app

    def __call__(
        self, environ: "WSGIEnvironment", start_response: "StartResponse"
    ) -> Iterable[bytes]:
        try:
            # A web page could otherwise point a name of its own at loopback, and read the runs.
            get_host(environ, [LOOPBACK, "localhost"])
        except SecurityError:
            refusal = Response(f"opclock view answers only as {LOOPBACK} or localhost.\n", 403)
            return refusal(environ, start_response)
        if (file := _FILES.get(Request(environ).path)) is None:
            return self._app(environ, start_response)
        response = Response(file[0], mimetype=file[1], headers={"Content-Security-Policy": _POLICY})
        return response(environ, start_response)


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """The page asks for news every few seconds."""


def bind(app: App, port: int | None) -> BaseWSGIServer:
    """With no port: the usual one, or any free one if that is taken."""
    try:
        listener = socket.create_server((LOOPBACK, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise QueryError(f"port {port} cannot be used: {error.strerror}") from error
        listener = socket.create_server((LOOPBACK, 0))
    # Left to bind for itself, werkzeug ends the process if the port is taken.
    with listener:
        return make_server(
            LOOPBACK, 0, _Standalone(app), True, request_handler=_Quiet, fd=listener.fileno()
        )
