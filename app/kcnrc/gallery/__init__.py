"""A gallery's settings, features and live model."""
