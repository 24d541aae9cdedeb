// Intervals for predictions. Few models have none, and only the server's refusal says which.

const refused = new WeakSet();

/** The level to ask for; undefined once the model is known to have no intervals. */
export function intervalOf(model) {
  return refused.has(model) ? undefined : model.training.options.confidence;
}

/** Call `predict`, which asks for `intervalOf(model)`, and once more if that is refused. */
export async function withAnyInterval(model, predict) {
  try {
    return await predict();
  } catch (problem) {
    if (problem.code !== "no_interval") throw problem;
    refused.add(model);
    return predict();
  }
}
