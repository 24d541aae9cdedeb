"""A model as one SQL expression that SQLite, PostgreSQL and DuckDB all run."""

from fitline.outputs.sql.translate import to_sql

__all__ = ["to_sql"]
