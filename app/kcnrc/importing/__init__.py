"""Bulk enrolment and roster sync from a folder, a CSV file or a workbook, through the client."""
