"""Pictures of a model. matplotlib is slow to import, so it loads with the first one."""

from typing import Literal

from fitline.model.fit import Fit

Plot = Literal["effects", "cost", "predicted", "fit", "residuals", "calibration", "roc"]
Format = Literal["png", "svg"]
Theme = Literal["light", "dark"]


def render(
    fit: Fit,
    plot: Plot,
    format: Format,
    feature: str | None = None,
    theme: Theme = "light",
    columns: int = 3,
) -> bytes:
    """Draw a plot, and give its file.

    The fit plot runs along `feature`, by default the most influential. The plot of effects has
    only those of `feature`, and up to `columns` panels in a row.
    """
    from fitline.outputs.plots import classes, cost, effects, rows
    from fitline.outputs.plots.canvas import drawing

    with drawing(format, theme) as canvas:
        match plot:
            case "effects":
                effects.draw(canvas, fit, feature, columns)
            case "cost":
                cost.draw(canvas, fit.report)
            case "predicted" if fit.model.positive is None:
                rows.draw_predicted(canvas, fit)
            case "predicted" | "calibration":
                classes.draw_calibration(canvas, fit)
            case "roc":
                classes.draw_roc(canvas, fit)
            case "residuals":
                rows.draw_residuals(canvas, fit)
            case "fit":
                rows.draw_fit(canvas, fit, feature)
        return canvas.save()
