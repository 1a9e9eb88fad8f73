"""Wiring, start-up, background work and backup."""
