"""Bulk enrolment from a folder or a CSV file, through the client."""
