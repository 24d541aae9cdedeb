"""From a table to terms: which columns a fit uses, and what it makes of them."""
