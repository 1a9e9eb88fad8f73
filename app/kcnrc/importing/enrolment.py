"""A one-off import: it adds the file's people and photos, and leaves everyone else alone."""

from kcnrc.importing.run import NOT_ENROLLED, Run


def enrol_all(run: Run) -> None:
    run.check_features()
    rows = run.rows(lambda entry: entry.fields)
    plan = run.plan(rows)
    # Before any photo, so that nothing that befalls a photo keeps a leaver in.
    run.apply({one: row | {"only_losses": True} for one, row in rows.items() if plan[one].loses_access})
    entries = [entry for entry in run.roster.entries.values() if not plan[entry.person_id].skipped]
    for entry in entries:
        if entry.photos:
            continue
        outcome, done = plan[entry.person_id], run.report.changes.get(entry.person_id, {})
        if not outcome.enrolled:
            run.refuse(entry.person_id, "no_photo", NOT_ENROLLED)
        elif undone := [name for name, change in outcome.changes.items() if change != done.get(name)]:
            detail = f"A row without a photo can only take access away. Not applied: {', '.join(undone)}."
            run.refuse(entry.person_id, "no_photo", detail)
    run.upload([entry for entry in entries if entry.photos], imported=True)
