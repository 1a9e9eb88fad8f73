"""Protocols, error rates and reports, on folders of faces."""
