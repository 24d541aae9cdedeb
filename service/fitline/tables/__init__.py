"""Bytes to named, typed columns and back. Knows no regression."""
