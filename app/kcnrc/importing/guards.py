"""Signs that an export is damaged. Each is worked out from the plan, before anything is changed."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from kcnrc.errors import Conflict
from kcnrc.importing.roster import Roster
from kcnrc.schemas.rosters import RowOutcome
from kcnrc.schemas.spelling import as_seen

Plan = dict[str, RowOutcome]  # By person id.
LAST_ROWS = 2  # One person at a file's end may well leave. Two at once seldom do.
_FEW, _SMALL_SHARE = 5, 0.2


def _stop(code: str, sign: str) -> Conflict:
    cure = "Check the export; --dry-run shows the changes, and --yes makes them."
    return Conflict(code, f"{sign}, so nothing was changed. {cure}")


def near_spellings(
    plan: Plan, unknown: Iterable[str], others: Iterable[str], joiners: Collection[str]
) -> Iterator[Conflict]:
    """`others` are the enrolled ids that the file does not name, and the plan has those that it would drop."""
    by_core: dict[str, list[tuple[str, str]]] = {}
    for enrolled in others:
        prefix, core = _prefix_and_core(enrolled)
        by_core.setdefault(core, []).append((prefix, enrolled))
    for typed in unknown:
        prefix, core = _prefix_and_core(typed)
        for other_prefix, enrolled in by_core.get(core, []):
            # A joiner may well be 1042 while a contractor is C1042.
            lost_its_prefix = not (prefix and other_prefix) and (enrolled in plan or typed not in joiners)
            if prefix == other_prefix or lost_its_prefix:
                yield _stop("near_spelling", f"The file has the id {typed!r}, where {enrolled!r} is enrolled")


def signs_of_a_cut(roster: Roster, plan: Plan, dropped: Collection[str]) -> Iterator[Conflict]:
    ends_with_joiner = any(not plan[one].enrolled for one in list(roster.entries)[-1:])
    if sum(plan[one].ended_roster for one in dropped) >= LAST_ROWS and not ends_with_joiner:
        yield _stop("cut_short", "The file seems cut short, as it lacks the rows that it last ended with")
    if end := roster.open_end:
        changes = plan[end.person_id].changes if end.person_id in plan and plan[end.person_id].enrolled else {}
        if end.is_broken or (end.field in changes and (end.is_short or _is_shortened(**changes[end.field]))):
            yield _stop("cut_short", f"The file seems cut short inside line {end.line}")


def many_readmitted(plan: Plan) -> Iterator[Conflict]:
    if (count := sum(one.readmits for one in plan.values())) > _FEW:
        yield _stop("too_many_readmissions", f"The file would let {count} leavers in again")


def many_changed(plan: Plan, members: Collection[str]) -> Iterator[Conflict]:
    known = {*members, *(one for one, outcome in plan.items() if outcome.enrolled and not outcome.skipped)}
    losses = sum(one.loses_access and (one.has_access or one.awaits_access) for one in plan.values())
    gains = sum(plan[one].gains_access and not plan[one].has_left for one in members if one in plan)
    for code, what, count in (
        ("too_many_losses", "take access from", losses),
        ("too_many_gains", "give more access to", gains),
    ):
        if count > max(_FEW, _SMALL_SHARE * len(known)):
            yield _stop(code, f"The file would {what} {count} of its {len(known)} people")


def _prefix_and_core(person_id: str) -> tuple[str, str]:
    """The letters before an id's first digit, and the rest. Neither has what spreadsheets add or drop."""
    text = unicodedata.normalize("NFKC", as_seen(person_id)).casefold()
    text = re.sub(r"[\s'\u2019\"#_.,-]", "", re.sub(r"[.,]0{1,2}$", "", text))
    numbered = re.fullmatch(r"(\D*)0*(\d.*)", text)
    return (numbered[1], numbered[2]) if numbered else ("", text)


def _is_shortened(**change: object) -> bool:
    old, new = (" ".join(map(str, one)) if isinstance(one, list) else str(one or "") for one in change.values())
    return old.startswith(new)
