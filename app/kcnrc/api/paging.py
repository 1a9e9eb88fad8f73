"""`limit` and `cursor` for the short lists that are read whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

from fastapi import Depends, Query

from kcnrc.errors import InvalidInput
from kcnrc.schemas.common import Page


class _HasId(Protocol):
    id: str


@dataclass(frozen=True)
class _Paging:
    limit: int | None
    cursor: str | None  # The id of the page's first item, so that deleting earlier ones skips nothing.

    def page[T: _HasId](self, items: Sequence[T]) -> Page[T]:
        ids = [item.id for item in items]
        if self.cursor and self.cursor not in ids:
            raise InvalidInput("invalid_field", "cursor: is not in this list any more; start again without it.")
        start = ids.index(self.cursor) if self.cursor else 0
        end = start + (self.limit or len(ids))
        return Page(items=list(items[start:end]), total=len(ids), next=ids[end] if end < len(ids) else None)


async def _paging(
    limit: Annotated[int | None, Query(ge=1, le=1000, description="Items a page; by default all.")] = None,
    cursor: Annotated[str | None, Query(description="The page before's `next`.")] = None,
) -> _Paging:
    return _Paging(limit, cursor)


Paging = Annotated[_Paging, Depends(_paging)]
