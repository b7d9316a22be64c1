"""``opclock.profile_onnx``: recording an ONNX Runtime session."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from opclock.capture.files import Capture, File, LogDirectory

_log = logging.getLogger("opclock")
_WEIGHTS_FILE = "session.optimized_model_external_initializers_file_name"
_FUSED_BY_DIRECTML = (
    "Saving the optimised model would turn off DirectML's graph fusion, so there is no graph. "
    "To time the nodes one by one, set optimized_model_filepath in the session's options."
)


@contextmanager
def profile_onnx(
    logdir: str | os.PathLike[str],
    model: str | bytes | os.PathLike[str],
    sess_options: Any = None,
    **session_arguments: Any,
) -> Iterator[Any]:
    """Make an ``InferenceSession`` whose runs are profiled, and save them when the block ends.

    Args:
        logdir: The run's folder. The capture holds the profile and the optimised model.
        model: As for ``InferenceSession``, as are the other arguments, such as ``providers``.

    The session stays usable afterwards, and is then no longer profiled.
    """
    import onnxruntime

    directory = LogDirectory(logdir)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        profile = SessionProfile(
            folder,
            sess_options,
            lambda options: onnxruntime.InferenceSession(model, options, **session_arguments),
        )
        try:
            yield profile.session
        finally:
            try:
                directory.write_capture(profile.end(), f"onnxruntime {onnxruntime.__version__}")
            except Exception as error:
                _log.warning("opclock: cannot save to %s: %s.", directory.path, error)


class SessionProfile:
    """A session that is profiled from its creation, with its working files in ``folder``."""

    def __init__(self, folder: str, sess_options: Any, create: Callable[[Any], Any]) -> None:
        """``create`` makes the session from its options."""
        import onnxruntime

        options = sess_options or onnxruntime.SessionOptions()
        if sess_options is None:
            # An entry cannot be taken back, so options that the program owns do not get it.
            options.add_session_config_entry(_WEIGHTS_FILE, "weights")
        self._optimised = Path(options.optimized_model_filepath or Path(folder, "model.onnx"))
        self._notes: list[tuple[str, str]] = []

        def create_with(**settings: object) -> Any:
            prefix = str(Path(folder, "profile"))
            with _changed(options, enable_profiling=True, profile_file_prefix=prefix, **settings):
                return create(options)

        try:
            self.session = create_with(optimized_model_filepath=str(self._optimised))
        except Exception as error:
            # Providers that compile nodes cannot save them. Any other error will come again.
            self.session = create_with(optimized_model_filepath="")
            message = f"The optimised model could not be saved ({error}), so there is no graph."
            self._notes.append(("graph_not_recorded", f"{message} Give the original beside it."))
        else:
            # DirectML fuses its graph only in a session that saves no model.
            is_ours = not options.optimized_model_filepath
            if is_ours and "DmlExecutionProvider" in self.session.get_providers():
                del self.session
                self.session = create_with()
                self._notes.append(("graph_not_recorded", _FUSED_BY_DIRECTML))

    def end(self) -> Capture:
        """End profiling. The capture's first file is the profile."""
        files = [File("profile.json", Path(self.session.end_profiling()).read_bytes())]
        if not self._notes and self._optimised.suffix != ".ort":
            files.append(File("optimised.onnx", self._optimised.read_bytes()))
        return Capture(files, self._notes)


@contextmanager
def _changed(options: Any, **settings: object) -> Iterator[None]:
    with ExitStack() as undo:
        for name, value in settings.items():
            undo.callback(setattr, options, name, getattr(options, name))
            setattr(options, name, value)
        yield
