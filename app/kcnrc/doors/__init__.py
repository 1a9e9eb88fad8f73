"""Doors, and an attempt from its faces to its answer."""
