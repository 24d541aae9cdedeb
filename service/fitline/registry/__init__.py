"""Models in memory, written through to SQL."""
