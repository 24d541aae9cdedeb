"""One adapter for each side of a comparison.

An adapter has a method for each work that it can do. That method takes the case and its data,
does all the preparation, and returns a Trial.
"""
