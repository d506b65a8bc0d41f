"""DeepKSPD: building its ONNX graph, running it, and fine-tuning it."""
