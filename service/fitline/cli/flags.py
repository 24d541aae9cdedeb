"""Flags made from the API's schemas. Their values stay text: the schema checks them later."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import click
from pydantic import BaseModel

Command = Callable[..., None]


def flags_of(
    schema: type[BaseModel], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """A decorator that gives a command one flag for each of the schema's options."""
    return partial(_add_flags, schema, without)


def _add_flags(schema: type[BaseModel], without: Collection[str], command: Command) -> Command:
    for name, field in reversed(schema.model_json_schema()["properties"].items()):
        if name not in without:
            command = _flag(name, field)(command)
    return command


def _flag(name: str, field: dict[str, Any]) -> Callable[[Command], Command]:
    flag, text, default = name.replace("_", "-"), field["description"], field.get("default")
    forms = [form for form in field.get("anyOf", [field]) if form["type"] != "null"]
    if default not in (None, []):
        text += f" [default: {str(default).lower()}]"
    if forms[0]["type"] == "boolean":
        return click.option(f"--{flag}/--no-{flag}", name, default=None, help=text)
    if forms[0]["type"] == "array":
        text += " Repeat the flag for each."
        return click.option(f"--{flag}", name, multiple=True, metavar="TEXT", help=text)
    words = [word for form in forms for word in _words(form)]
    between = " " if "|" in words else "|"  # A separator may itself be |.
    return click.option(f"--{flag}", name, metavar=between.join(words), help=text)


def _words(form: dict[str, Any]) -> list[str]:
    """The values that a form allows, or else the name of its type."""
    if "enum" in form:
        return list(form["enum"])
    return [form.get("const", form["type"].upper())]


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user gave, so that the defaults stay the server's."""
    return {name: value for name, value in flags.items() if value not in (None, ())}
