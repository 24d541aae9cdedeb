"""What cells mean: numbers, dates, levels, or no value."""
