"""What the readers of AWS's exports have to tell the user."""

from opclock.model.recording import Recording


def report_vendor_warning(recording: Recording, message: str) -> None:
    recording.diagnostics.add(
        "vendor_warning", f"{recording.path}: AWS's tool says: {message}", bool(message)
    )


def report_documentation_only(recording: Recording) -> None:
    recording.diagnostics.add(
        "format_untested",
        f"The reader of {recording.format} was built from documentation alone, and has not been "
        "tested on a real file. Check a total against AWS's tool before relying on it.",
    )


def report_untimed(recording: Recording, count: int) -> None:
    recording.diagnostics.add(
        "times_missing",
        f"{recording.path}: rows with no timestamp or no duration were left out, so the totals "
        "are too low. Record or export the profile again.",
        count,
    )
