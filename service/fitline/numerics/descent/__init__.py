"""The optimizers. Each yields its iterates; `run` keeps the history and applies stop rules."""
