"""The neural networks, each with its weights and its front end. No other package uses ONNX Runtime."""
