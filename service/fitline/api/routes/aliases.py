"""Aliases: words such as `production` that point to one version of a name."""

import asyncio

from fastapi import APIRouter, Response

from fitline.api.alias_schemas import AliasBody, AliasList, AliasReply, MovedAlias
from fitline.api.call import Caller
from fitline.api.description import reference, takes_json
from fitline.api.jobs import Job
from fitline.api.replies import json_reply
from fitline.api.validation import validated
from fitline.errors import Refusal
from fitline.record.names import Alias, Name
from fitline.tables.formats.jsontext import parse
from fitline.tables.streams import Stream

router = APIRouter(tags=["aliases"])


@router.get("/models/{name}/aliases", responses={200: {"model": AliasList}})
async def list_aliases(name: Name, call: Caller) -> Response:
    """List a name's aliases, with the version that each points to."""
    targets = await asyncio.to_thread(call.services.registry.list_aliases, call.tenant, name)
    aliases = [
        AliasReply(name=name, alias=alias, version=version, model_id=model_id)
        for alias, version, model_id in targets
    ]
    return json_reply(AliasList(aliases=aliases))


@router.put(
    "/models/{name}/aliases/{alias}",
    responses={200: {"model": MovedAlias}},
    openapi_extra=takes_json(reference(AliasBody)),
)
async def set_alias(name: Name, alias: Alias, call: Caller) -> Response:
    """Point `name@alias` at a version. Every replica follows it once this has answered."""
    async with call.job(call.services.reads) as job:
        await job.upload.begin()
        version = await job.run(_read_version, job)
    registry = call.services.registry
    move = await asyncio.to_thread(registry.set_alias, call.tenant, name, alias, version)
    return json_reply(
        MovedAlias(
            name=name,
            alias=alias,
            version=version,
            model_id=move.model_id,
            previous_version=move.previous_version,
        )
    )


def _read_version(job: Job) -> int:
    text = Stream(job.upload.chunks(job), job).whole("the body of an alias")
    document = parse(text, job) if text.strip() else None
    if not isinstance(document, dict):
        raise Refusal("invalid_option", 'Say which version to point at, as in {"version": 3}.')
    return validated(AliasBody, document, job).version


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
async def delete_alias(name: Name, alias: Alias, call: Caller) -> None:
    """Remove an alias. The version that it pointed to stays."""
    await asyncio.to_thread(call.services.registry.delete_alias, call.tenant, name, alias)
