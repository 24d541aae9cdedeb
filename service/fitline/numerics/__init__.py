"""Arithmetic on arrays. Nothing here knows of tables or models."""
