"""The errors that users see."""


class InputError(Exception):
    """An input cannot be used. The message names the file and the cause."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class QueryError(ValueError):
    """A question cannot be answered as asked. The message says what can be asked."""
