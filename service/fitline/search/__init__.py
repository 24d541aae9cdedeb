"""What is settled on a draw of the rows, before they are summed: knots, and formula=auto."""
