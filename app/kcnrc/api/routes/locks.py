"""The test unlock."""

import asyncio

from kcnrc.api.access import AdminKey
from kcnrc.api.dependencies import UnlockerDep
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.schemas.common import Slug
from kcnrc.schemas.locks import UnlockResult

router = new_router("/v1/doors", "doors")


@router.post("/{door_id}/unlock")
async def unlock_door(key: AdminKey, door_id: Slug, unlocker: UnlockerDep) -> UnlockResult:
    """Opens the door, to test its lock. A controller's failure is a 200 with `unlocked` false."""
    call = await runs_in("admin")(unlocker.test)(key, door_id)
    return await asyncio.shield(asyncio.wrap_future(call))  # It is recorded even if this request is dropped.
