"""Vectors to scores, against a gallery that keeps changing."""
