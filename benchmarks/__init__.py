"""Measurements of speed and accuracy. docs/ holds their results."""
