"""From sums to a model. `train` names the stages."""
