"""A regression service: POST a table, get a fitted model and its predictions."""

__version__ = "0.1.0"
