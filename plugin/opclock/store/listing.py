"""Lists what lies under a folder. While that stays the same, so do the runs in it."""

from opclock.io import storage
from opclock.model.errors import InputError
from opclock.store.cache import Cache, key_of
from opclock.store.catalog import Search

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")


def list_folders(root: str) -> list[storage.Folder]:
    try:
        return list(storage.walk(root, _is_skipped))
    except OSError as error:
        raise InputError(root, str(error)) from error


def cached_search(root: str) -> Search:
    """Like ``search``, but a later process opens no file and imports no reader if none changed."""
    folders = list_folders(root)
    cache, key = Cache.of_user(), key_of("search", root, storage.absolute(root))
    state = key_of([(parts, [*files], [*map(tuple, files.values())]) for parts, files in folders])
    known: tuple[str, Search] | None = cache.get(key)
    if known and known[0] == state:
        return known[1]
    from opclock.store.discovery import search_among

    found = search_among(root, folders)
    files = [file for run in found.runs for file in run.files]
    # What went wrong may pass. And an object without a time can change unseen.
    if files and found.is_sound and all(file.modified_ns or file.version for file in files):
        cache.put(key, (state, found))
    return found


def _is_skipped(folder_name: str) -> bool:
    if not folder_name.startswith("."):
        return folder_name in _SKIPPED_FOLDERS
    from opclock.readers.registry import readers

    return all(reader.grouping.hidden_folder != folder_name for reader in readers())
