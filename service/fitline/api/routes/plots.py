"""Pictures of a model."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from fitline.api.call import Caller
from fitline.outputs.plots import Format, Plot, Theme, render

router = APIRouter(tags=["plots"])
_MEDIA = {"png": "image/png", "svg": "image/svg+xml"}
_IMAGE = {"schema": {"type": "string", "format": "binary"}}
# An SVG opened by itself is a document of this origin, and it holds the user's column names.
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


class PlotQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    feature: str | None = Field(
        None, description="The feature that `fit` runs along; by default the most influential."
    )
    theme: Theme = Field("light", description="The colours.")


@router.get(
    "/models/{ref}/plots/{plot}.{format}",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(_MEDIA.values(), _IMAGE)}},
)
async def plot_model(
    ref: str, plot: Plot, format: Format, query: Annotated[PlotQuery, Query()], call: Caller
) -> Response:
    """Cost against iteration, predicted against actual, the fitted curve, or the residuals.

    All but `cost` show the sample of rows that is kept with the model. With several features,
    `fit` holds the others at their median or commonest level, and moves the points to match.
    """
    entry, reads = await call.services.registry.find(call.tenant, ref), call.services.reads
    image = await reads.run(
        reads.job(), lambda: render(entry.model, plot, format, query.feature, query.theme)
    )
    return Response(image, headers=_INERT, media_type=_MEDIA[format])
