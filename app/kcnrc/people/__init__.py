"""Enrolment, and the people who are enrolled."""
