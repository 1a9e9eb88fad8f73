"""Rosters and groups."""

from kcnrc.api.access import AsEnroller
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.route import new_router
from kcnrc.people import rosters
from kcnrc.schemas.common import Page
from kcnrc.schemas.people import Group
from kcnrc.schemas.rosters import RosterOutcomes, RosterRows

router = new_router("/v1", "people")


@router.get("/groups")
def list_groups(caller: AsEnroller, paging: Paging, service: ServiceDep) -> Page[Group]:
    """Those that a person or a door of the gallery has, by name."""
    return paging.page(service.directory.groups(caller.gallery))


@router.post("/roster")
def follow_roster(caller: AsEnroller, batch: RosterRows, service: ServiceDep) -> RosterOutcomes:
    """Applies rows of a roster to enrolled people, for `kcnrc sync` and `kcnrc enroll`. It enrols nobody."""
    return rosters.follow(service.store, caller, batch)
