"""The tab's routes, as a WSGI application that needs nothing of TensorBoard."""

import gzip
import hashlib
import logging
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from werkzeug import Request, Response
from werkzeug.exceptions import (
    BadRequest,
    HTTPException,
    InternalServerError,
    MethodNotAllowed,
    NotFound,
    UnprocessableEntity,
)
from werkzeug.utils import send_from_directory

from opclock.io.source import ReadOptions
from opclock.model.trace import Trace
from opclock.query.registry import DOWNLOADS, QUERIES
from opclock.readers.registry import readers
from opclock.server.parameters import parse_filter, run_parameters
from opclock.server.runs import RunIndex
from opclock.store.background import BackgroundLoader, RunState
from opclock.store.loading import load_files
from opclock.store.progress import Report

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

_log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
# Stated, because Windows takes types from its registry, where .js is often text/plain.
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css"}
_WAIT_S = 1.0
"""How long a request waits for a run to load, before it is told to ask again."""
_COMPRESS_FROM_BYTES = 16_384


class ListedRun(msgspec.Struct):
    name: str
    modified_s: float


class RunList(msgspec.Struct):
    runs: list[ListedRun]
    searched: list[str]
    problems: list[str]
    formats: list[str]
    aliases: dict[str, str]
    """Maps the names that runs may have in older links to their present names."""


class Status(msgspec.Struct):
    revision: str | None
    """Changes when the run's files have been read anew. None until the run has loaded."""
    error: str | None
    loading_s: float | None
    progress: Report | None


class _StillLoading(Exception):
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


class App:
    def __init__(
        self, runs: RunIndex | Sequence[tuple[str, str]], clock_hz: float | None = None
    ) -> None:
        """Serve an index, or folders, each given after the name that its runs start with."""
        self._index = runs if isinstance(runs, RunIndex) else RunIndex(runs)
        self._loader = BackgroundLoader(partial(load_files, options=ReadOptions(clock_hz)))

    def __call__(
        self, environ: "WSGIEnvironment", start_response: "StartResponse"
    ) -> Iterable[bytes]:
        request = Request(environ)
        try:
            response = self._respond(request)
        except HTTPException as error:
            response = _json({"error": error.description}, error.code or 500)
        except Exception as error:
            _log.exception("opclock failed to answer %r", request.full_path)
            message = f"opclock failed with {error!r}. The server's log has the details."
            response = _json({"error": message}, InternalServerError.code)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-cache"
        _compress(request, response)
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            raise MethodNotAllowed
        route = request.path.removeprefix("/")
        if route.startswith("static/"):
            name = route.removeprefix("static/")
            mimetype = _STATIC_TYPES.get(Path(name).suffix, "text/plain")
            return send_from_directory(_STATIC, name, request.environ, mimetype=mimetype)
        if route == "runs":
            return self._runs()
        if route == "status":
            return self._status(request)
        return self._query(route, request)

    def _runs(self) -> Response:
        listing = self._index.listing()
        runs = [
            ListedRun(name, max(file.modified_ns for file in entry.files) / 1e9)
            for name, entry in listing.runs.items()
        ]
        formats = sorted({reader.format for reader in readers()})
        searched = self._index.folders
        return _json(RunList(runs, searched, listing.problems, formats, listing.aliases))

    def _status(self, request: Request) -> Response:
        """The load status of the run, together with any runs that the parameter ``with`` names."""
        self._index.listing()  # Notices files that have changed.
        others = request.args.getlist("with")
        names = [_run_name(request), *others]
        states = [self._state(name, names if others else ()) for name in names]
        digest = hashlib.sha256(ascii([state.loaded for state in states]).encode()).hexdigest()
        revision = digest[:16] if all(state.trace for state in states) else None
        error = next((state.error for state in states if state.error), None)
        loading = next((state for state in states if state.loading_s is not None), states[0])
        return _json(Status(revision, error, loading.loading_s, loading.progress))

    def _query(self, route: str, request: Request) -> Response:
        function = QUERIES.get(route) or DOWNLOADS.get(route)
        if function is None:
            raise NotFound(f"There is no route {route!r}.")
        parameters = request.args.to_dict(flat=False)
        parameters.pop("run", None)
        takes_many = run_parameters(function)
        further = {name: parameters.pop(name, []) for name in takes_many}
        try:
            query = parse_filter(function, parameters)
            for name, names in further.items():
                if len(names) > 1 and not takes_many[name]:
                    raise ValueError(f"the parameter {name!r} is given more than once")
            needed = {_run_name(request), *(other for names in further.values() for other in names)}
            trace = self._trace(_run_name(request), needed)
            runs: dict[str, object] = {}
            for name, names in further.items():
                traces = [self._trace(other, needed) for other in names]
                runs[name] = traces if takes_many[name] else next(iter(traces), None)
            answer = function(trace, query, **runs)
        except _StillLoading as loading:
            return _json({"loading_s": loading.seconds}, 202)
        except (ValueError, OverflowError) as error:
            raise BadRequest(str(error)) from None
        return _csv(answer) if isinstance(answer, str) else _json(answer)

    def _trace(self, name: str, needed_with: Collection[str]) -> Trace:
        state = self._state(name, needed_with)
        if state.trace is not None:
            return state.trace
        if state.error and state.loading_s is None:
            raise UnprocessableEntity(state.error)
        raise _StillLoading(state.loading_s)

    def _state(self, name: str, needed_with: Collection[str] = ()) -> RunState:
        entry = self._index.find(name)
        if entry is None:
            raise NotFound(f"There is no run {name!r}.")
        return self._loader.get(entry, _WAIT_S, needed_with)


def _run_name(request: Request) -> str:
    name = request.args.get("run")
    if name is None:
        raise BadRequest("The parameter 'run' is missing.")
    return name


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _csv(text: str) -> Response:
    return Response(text, mimetype="text/csv", headers={"Content-Disposition": "attachment"})


def _compress(request: Request, response: Response) -> None:
    """Gzip a large response, if the client accepts that.

    TensorBoard is often reached through a tunnel, where bytes cost more than the CPU does.
    """
    large = (response.content_length or 0) >= _COMPRESS_FROM_BYTES
    if large and not response.direct_passthrough and request.accept_encodings["gzip"]:
        response.data = gzip.compress(response.data, compresslevel=1)
        response.content_encoding = "gzip"
        response.vary.add("Accept-Encoding")
