"""From rows to sums. Each pass reads the rows once, here or on a cluster."""
