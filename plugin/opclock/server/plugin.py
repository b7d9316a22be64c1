"""The Opclock tab, as TensorBoard sees it."""

import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tensorboard.plugins import base_plugin

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment


class OpclockPlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "opclock"

    def __init__(self, context: Any) -> None:
        self._folders = log_folders(context.logdir, getattr(context.flags, "logdir_spec", ""))
        self._app: WSGIApplication | None = None
        self._lock = threading.Lock()

    def is_active(self) -> bool:
        # Looking for profiles could be slow, and the empty tab says how to record one.
        return True

    def frontend_metadata(self) -> Any:
        # The tab watches for new captures itself; TensorBoard's button cannot reach it.
        return base_plugin.FrontendMetadata(
            es_module_path="/static/index.js", tab_name="Opclock", disable_reload=True
        )

    def get_plugin_apps(self) -> "dict[str, WSGIApplication]":
        return {"/*": self._serve}

    def _serve(
        self, environ: "WSGIEnvironment", start_response: "StartResponse"
    ) -> Iterable[bytes]:
        with self._lock:
            if self._app is None:
                # Imported on the first request, so that TensorBoard starts no slower.
                from opclock.server.app import App

                self._app = App(self._folders)
        path = environ["PATH_INFO"].partition(f"/plugin/{self.plugin_name}")[2]
        return self._app({**environ, "PATH_INFO": path}, start_response)


def log_folders(logdir: str | None, logdir_spec: str | None) -> list[tuple[str, str]]:
    """Each folder to search, after the name that its runs start with, which may be empty."""
    if logdir:
        return [("", logdir)]
    folders = []
    for part in filter(None, (logdir_spec or "").split(",")):
        name, colon, path = part.partition(":")
        is_url = path.startswith("//")
        # As in TensorBoard, `C:/logs` is a path on Windows and a run named C elsewhere.
        is_drive = os.path.splitdrive(part)[0] or (len(name) == 1 and path.startswith("\\"))
        named = colon and not (is_url or is_drive or name.startswith("/"))
        folders.append((name, path) if named else ("", part))
    return folders
