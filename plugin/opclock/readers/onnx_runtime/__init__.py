"""ONNX Runtime's profile, and the model beside it."""
