from . import cameras, console, doors, events, faces, galleries, health, keys, pages, people, rosters, schedules

MODULES = faces, doors, cameras, schedules, people, rosters, galleries, events, keys, health, console, pages
