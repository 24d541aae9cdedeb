"""A fitted model, and the answers that it gives."""
