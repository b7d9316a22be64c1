"""Recording TensorFlow. Its modules import TensorFlow, so they are loaded only after it."""
