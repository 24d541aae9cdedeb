"""What a model may be called: nothing that a URL path or `name@3` would have to escape."""

from typing import Annotated

from pydantic import Field

Name = Annotated[str, Field(pattern=r"^\w(?:[\w. -]{0,98}\w)?$")]
