"""Pictures of a model."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from fitline.api.call import Caller
from fitline.api.description import FILE
from fitline.api.replies import bytes_reply
from fitline.outputs.plots import Format, Plot, Theme, render

router = APIRouter(tags=["plots"])
_MEDIA = {"png": "image/png", "svg": "image/svg+xml"}
# An SVG opened by itself is a document of this origin, and it holds the user's column names.
_INERT = (("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'"),)


class PlotQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    feature: str | None = Field(
        None,
        description="The feature that `fit` runs along; by default the most influential. "
        "`effects` shows only those of this feature, or the one of this name.",
    )
    columns: int = Field(3, ge=1, le=4, description="The most panels in a row of `effects`.")
    theme: Theme = Field("light", description="The colours.")


@router.get(
    "/models/{ref}/plots/{plot}.{format}",
    response_class=Response,
    responses={200: {"content": {media: {"schema": FILE} for media in _MEDIA.values()}}},
)
async def plot_model(
    ref: str, plot: Plot, format: Format, query: Annotated[PlotQuery, Query()], call: Caller
) -> Response:
    """The effects, the cost by iteration, predicted against actual, the fit, or the residuals.

    A logistic model has `calibration`, which its `predicted` shows too, and `roc`.

    All but `effects` and `cost` need the sample of rows that is kept with the model. With several
    features, `fit` holds the others at their median or commonest level, and moves the points to
    match.
    """
    entry = await call.find_model(ref)
    async with call.job(call.services.plots) as job:
        fit = await job.run(call.services.registry.with_report, entry)
        image = await job.run(render, fit, plot, format, query.feature, query.theme, query.columns)
    return bytes_reply(image, _MEDIA[format], headers=_INERT)
