"""A model in other forms: plots, text, SQL and ONNX."""
