"""Tables to models, and models to predictions. Knows no HTTP or SQL."""
