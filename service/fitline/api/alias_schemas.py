"""What the alias routes take and give."""

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict


class AliasBody(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", json_schema_extra={"examples": [{"version": 1}]}
    )

    version: int = Field(strict=True, ge=1, lt=10**9, description="The version to point at.")


class AliasReply(TypedDict):
    name: str
    alias: str
    version: int
    model_id: str


class MovedAlias(AliasReply):
    """`previous_version` is where the alias pointed before, or null if it is new."""

    previous_version: int | None


class AliasList(TypedDict):
    aliases: list[AliasReply]
