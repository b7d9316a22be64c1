"""Says why no reader takes a file."""

import re

from opclock.decode.json_document import json_head
from opclock.io.source import Source
from opclock.readers.tensorflow import event_file

_ARCHIVES = (b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_SIGNATURES = {
    b"SQLite format 3\0": "an SQLite database",
    b"PAR1": "a Parquet table",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x02": "a Python pickle",
    b"\x80\x04": "a Python pickle",
    b"\x80\x05": "a Python pickle",
    b"\x7fELF": "a program",
    b"%PDF": "a PDF document",
    **dict.fromkeys(_PICTURES, "a picture"),
}
_FIRST_KEY = re.compile(r'[\[\s]*\{\s*"([\w .-]{1,40})"')
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")


def is_archive(source: Source) -> bool:
    """An archive shows the start of its first member, which must not pass for the whole file."""
    head = source.head
    return head.startswith(_ARCHIVES) or head[257:263] in (b"ustar\0", b"ustar ")


def is_picture(source: Source) -> bool:
    return source.head.startswith(_PICTURES)


def was_saved_as_text(source: Source) -> bool:
    """Every byte that was not UTF-8 is then a replacement character, among protobuf's tags."""
    head, replaced = source.head, "\ufffd".encode()
    if head.startswith(b"\x1f" + replaced):
        return True
    if not head.startswith(b"\n") or b"\x12" not in head[:256] or replaced not in head:
        return False
    # The head may end within a character.
    return len(head) - len(head.decode(errors="ignore").encode()) < len(replaced)


def damage_of(source: Source) -> str | None:
    """What went wrong in copying or saving the file, where its head shows that."""
    start = source.head_text[:512].lstrip().lower()
    if source.cut_short:
        return "its gzip stream is damaged or cut short. Copy or record it again."
    if not source.head.strip():
        return "the file is empty"
    if was_saved_as_text(source):
        return (
            "it is a binary file that was saved as text, which destroyed its numbers. "
            "Copy the original again, in binary mode."
        )
    if start.startswith("version https://git-lfs"):
        return "it is a Git LFS pointer, not the profile. Fetch the file with 'git lfs pull'."
    if start.startswith(("<!doctype html", "<html")):
        return "it is a saved web page, not the profile. Download the raw file."
    return None


def why_unreadable(source: Source) -> str:
    if damage := damage_of(source):
        return damage
    if is_archive(source):
        return "it is an archive. Unpack it first; only a single gzipped file is read as it is."
    if event_file.is_event_file(source):
        return "this event file holds no step stats and no graph. Give its folder instead."
    if source.head.startswith(b"SQLite") and b"rocpd_" in source.head:
        return "it is a rocpd database. Record with 'rocprofv3 --output-format json' instead."
    return (
        f"it seems to be {_appearance(source)}, in no format that opclock reads. "
        "The formats are listed in docs/formats.md."
    )


def _appearance(source: Source) -> str:
    for signature, kind in _SIGNATURES.items():
        if source.head.startswith(signature):
            return kind
    if _CONTROL.search(source.head_text, 0, 4096):
        return "binary data"
    if head := json_head(source):
        key = _FIRST_KEY.match(head)
        return f"JSON that starts with the key {key[1]!r}" if key else "JSON"
    lines = source.head_text.split("\n", 3)[:-1]
    for separator in ",;\t":
        counts = {line.count(separator) for line in lines}
        if len(lines) > 1 and len(counts) == 1 and (count := counts.pop()):
            return f"a table of {count + 1} columns"
    return "text"
