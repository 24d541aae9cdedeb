"""A fit as versioned JSON: the form in which it is stored, exported and imported.

The dataclasses here are the record's schema. They share no field with the classes that compute,
so those can change freely. Each has `of`, which copies from its counterpart, and `build`, which
makes the counterpart again. pydantic validates them as they are read.

A field that is added needs a default that means what older records meant. Any other change to a
released format is a new `format_version`, with a step in `upgrades`.
"""
