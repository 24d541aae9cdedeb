"""The optimizers. Each yields its iterates; `fitting.solve` has the history and stop rules."""
