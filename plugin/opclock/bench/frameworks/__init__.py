"""The modules that import a framework. Each is loaded only when a model of its kind is given.

``keras_layers``, ``torch_modules`` and ``tensorflow_nodes`` take a model apart into calls.
The ``*_engine`` modules turn a call into forward and backward tasks.
"""
