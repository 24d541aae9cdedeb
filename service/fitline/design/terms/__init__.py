"""The kinds of term, one in each file. `term.py` says what a kind must provide."""
