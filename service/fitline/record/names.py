"""What a model or an alias may be called: nothing that a URL path or `name@3` must escape."""

from typing import Annotated

from pydantic import AfterValidator, Field

Name = Annotated[str, Field(pattern=r"^\w(?:[\w. -]{0,98}\w)?$")]


def _not_a_number(alias: str) -> str:
    if alias.isdigit():
        raise ValueError("expected a word such as production, since name@3 means a version")
    return alias


Alias = Annotated[Name, AfterValidator(_not_a_number)]
