"""TensorFlow's step stats, graphs and event files."""
