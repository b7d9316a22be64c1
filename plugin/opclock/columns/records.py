"""Many structs of one class, held as a column for each field and built only when asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, count, pairwise
from operator import attrgetter, ne
from typing import Any, NamedTuple, TypeAlias, TypeVar, overload

import numpy as np
from msgspec import Struct
from numpy.typing import DTypeLike, NDArray

from opclock.columns.arrays import NONE, Ints, Mask, places_of, ranges

T = TypeVar("T", bound=Struct)

Column: TypeAlias = "NDArray[Any] | list[Any] | Coded | Lists | Records[Any]"
"""In an array, NONE and NaN stand for None."""


class Coded(NamedTuple):
    """A column whose rows point into a table of values."""

    values: list[Any]
    codes: Ints

    @classmethod
    def of(cls, values: list[Any]) -> "Coded":
        """Equal values get one code, in order of first use."""
        firsts: dict[Any, int] = {}
        first = np.fromiter(map(firsts.setdefault, values, count()), np.int32, len(values))
        return cls(list(firsts), places_of(first == np.arange(len(values)))[first])

    @classmethod
    def constant(cls, value: object, size: int) -> "Coded":
        return cls([value], _zeros(size))


@lru_cache(maxsize=16)
def _zeros(size: int) -> Ints:
    """Takes no memory, but longer to make than a small table's other columns."""
    return np.broadcast_to(np.int32(0), size)


class Lists(NamedTuple):
    """A column of lists: all their items in a row, and where each list begins and the last ends."""

    items: Column
    bounds: Ints


@dataclass(eq=False, repr=False)
class Records(Sequence[T]):
    """A read-only list of structs. Indexing or iterating builds them all, once.

    Where there may be very many, read whole fields, or ``pick`` a few structs. The name of a field
    may lead into a nested struct, as in ``node.role``.
    """

    kind: type[T]
    size: int
    columns: dict[str, Column]
    _built: list[T] = field(default_factory=list, metadata={"transient": True})

    @classmethod
    def of(cls, kind: type[T], structs: list[T]) -> "Records[T]":
        fields = kind.__struct_fields__
        columns = {name: _column(list(map(attrgetter(name), structs))) for name in fields}
        return cls(kind, len(structs), columns, structs)

    @classmethod
    def like(cls, struct: T, size: int, **columns: Column) -> "Records[T]":
        """Structs that differ from this one only in the given columns."""
        fields = struct.__struct_fields__
        alike = {name: Coded.constant(getattr(struct, name), size) for name in fields}
        return cls(type(struct), size, {**alike, **columns})

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[T]:
        return iter(self._all())

    @overload
    def __getitem__(self, index: int, /) -> T: ...
    @overload
    def __getitem__(self, index: slice, /) -> list[T]: ...
    def __getitem__(self, index: int | slice, /) -> T | list[T]:
        return self._all()[index]

    def __repr__(self) -> str:
        return f"Records({self._all()!r})"

    def pick(self, rows: Ints | Sequence[int]) -> list[T]:
        """Build only these."""
        chosen = np.asarray(rows, np.int64)
        return _taken_list(self._built, chosen) if self._built else self.taken(chosen)._all()

    def taken(self, rows: Ints) -> "Records[T]":
        columns = {name: _taken(column, rows) for name, column in self.columns.items()}
        return Records(self.kind, len(rows), columns)

    def values(self, name: str) -> list[Any]:
        """One field of every struct."""
        return _listed(self._find(name))

    def array(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        """A field that holds numbers, and never None."""
        return np.fromiter(self.values(name), dtype, self.size)

    def where(self, name: str, test: Callable[[Any], object] = bool) -> Mask:
        """Mark the rows whose field passes a test."""
        column = self._find(name)
        if isinstance(column, Lists) and test is bool:
            return np.diff(column.bounds) > 0
        values = column.values if isinstance(column, Coded) else _listed(column)
        passes = np.fromiter(map(bool, map(test, values)), np.bool_, len(values))
        return passes[column.codes] if isinstance(column, Coded) else passes

    def members(self, name: str) -> tuple[Ints, Ints]:
        """Of a field that lists integers: each integer's row, and the integer."""
        column = self._find(name)
        if not isinstance(column, Lists):
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        rows = np.repeat(np.arange(self.size), np.diff(column.bounds))
        return rows, np.array(_listed(column.items), np.int64)

    def greatest(self, name: str) -> Any:
        """None if no row has a value."""
        column = self._find(name)
        if isinstance(column, np.ndarray):
            known = column[_is_known(column)]
            return known.max().item() if len(known) else None
        if isinstance(column, Coded):
            column = _taken_list(column.values, np.flatnonzero(np.bincount(column.codes)))
        return max((value for value in _listed(column) if value is not None), default=None)

    def sorted_rows(
        self, rows: Ints, name: str, descending: bool, fold: Callable[[str], str] | None = None
    ) -> Ints:
        """Sort rows stably by a field, whose text goes through ``fold``. None comes last."""
        column = self._find(name)
        values = (column if isinstance(column, np.ndarray) else _ranks(column, fold))[rows]
        known = _is_known(values)
        order = np.argsort(-values[known] if descending else values[known], kind="stable")
        return np.concatenate([rows[known][order], rows[~known]])

    def _find(self, name: str) -> Column:
        own, _, inner = name.partition(".")
        column = self.columns[own]
        return column._find(inner) if inner and isinstance(column, Records) else column

    def _all(self) -> list[T]:
        if len(self._built) < self.size:
            self._built = list(map(self.kind, *map(self.values, self.kind.__struct_fields__)))
        return self._built


def _column(values: list[Any]) -> Column:
    """Lists and structs are taken apart, which leaves few objects to store and to read back."""
    if not values or not isinstance(values[0], list | dict | Struct):
        return values
    kind = type(values[0])
    if len(set(map(type, values))) > 1:
        return values
    if not any(values):
        return Coded.constant(values[0], len(values))
    if kind is list:
        bounds = np.fromiter(chain([0], map(len, values)), np.int64, len(values) + 1).cumsum()
        return Lists(_column(list(chain.from_iterable(values))), bounds)
    return values if issubclass(kind, dict) else Records.of(kind, values)


def _is_known(values: NDArray[Any]) -> Mask:
    known: Mask = ~np.isnan(values) if values.dtype.kind == "f" else values != NONE
    return known


def _listed(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    if isinstance(column, Records):
        return column._all()
    if isinstance(column, Coded):
        if len(column.values) == 1:
            return column.values * len(column.codes)
        return _taken_list(*column)
    if isinstance(column, Lists):
        items = _listed(column.items)
        return [items[first:last] for first, last in pairwise(column.bounds.tolist())]
    known = _is_known(column)
    listed: list[Any] = (column if known.all() else np.where(known, column, None)).tolist()  # type: ignore[call-overload]
    return listed


def _taken(column: Column, rows: Ints) -> Column:
    if isinstance(column, list):
        return _taken_list(column, rows)
    if isinstance(column, Records):
        return column.taken(rows)
    if isinstance(column, Coded):
        if len(column.values) == 1:
            return Coded.constant(column.values[0], len(rows))
        return Coded(column.values, column.codes[rows])
    if isinstance(column, Lists):
        lengths = column.bounds[rows + 1] - column.bounds[rows]
        items = _taken(column.items, ranges(column.bounds[rows], lengths))
        return Lists(items, np.append(0, np.cumsum(lengths)))
    return column[rows]


def _taken_list(values: list[Any], rows: Ints) -> list[Any]:
    return list(map(values.__getitem__, rows.tolist()))


def _ranks(column: Column, fold: Callable[[str], str] | None) -> Ints:
    """Integers that sort as the values do, and NONE for None."""
    values = column.values if isinstance(column, Coded) else _listed(column)
    if fold:
        values = [fold(value) if isinstance(value, str) else value for value in values]
    order = [index for index, value in enumerate(values) if value is not None]
    order.sort(key=values.__getitem__)
    ordered = list(map(values.__getitem__, order))
    rises = np.fromiter(map(ne, ordered, [None, *ordered]), np.bool_, len(order))
    ranks = np.full(len(values), NONE)
    ranks[order] = np.cumsum(rises)
    return ranks[column.codes] if isinstance(column, Coded) else ranks
