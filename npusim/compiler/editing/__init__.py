"""Changes to a .tflite source model: cutting it at a tensor, and giving it other shapes."""
