"""Pictures of a model. matplotlib is slow to import, so it loads with the first one."""

from typing import Literal

from fitline.model.model import Model

Plot = Literal["cost", "predicted", "fit", "residuals"]
Format = Literal["png", "svg"]
Theme = Literal["light", "dark"]


def render(
    model: Model, plot: Plot, format: Format, feature: str | None = None, theme: Theme = "light"
) -> bytes:
    """`feature` is the one that the fit plot runs along; by default the most influential."""
    from fitline.outputs.plots import cost, rows
    from fitline.outputs.plots.canvas import drawing

    with drawing(format, theme) as canvas:
        match plot:
            case "cost":
                cost.draw(canvas, model.report)
            case "predicted":
                rows.draw_predicted(canvas, model)
            case "residuals":
                rows.draw_residuals(canvas, model)
            case "fit":
                rows.draw_fit(canvas, model, feature)
        return canvas.save()
