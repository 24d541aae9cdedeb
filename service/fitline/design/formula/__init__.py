"""From the text of a formula to its variables and terms. It is parsed, and never run as code."""
