"""Python frames, as profilers name them, and which of them are a library's."""

import re
import sys

USERS_FUNCTIONS = "opclock_functions"
"""The argument in which the writer lists the user's functions, where a tracer names no folders."""

# Packages that hold model code, such as transformers, are left out on purpose: they are the model.
_PACKAGES = """
    absl accelerate apex cupy deepspeed einops etils flashinfer flax fsspec functorch google
    grain h5py haiku ipykernel IPython jax jaxlib keras lightning lightning_fabric ml_dtypes numpy
    opclock optax optree pandas PIL pluggy _pytest pytorch_lightning ray scipy six sklearn
    sympy tensorboard tensorflow tf_keras torch tornado tqdm traitlets triton typing_extensions
    wandb wrapt zmq
"""
_LIKELY_SCRIPTS = {"code", "profile", "trace"}
"""Standard modules that are seldom on a model's stack, and whose names scripts often take."""
_LIBRARIES = {*_PACKAGES.split(), *sys.stdlib_module_names} - _LIKELY_SCRIPTS

_FILE = re.compile(r"(.+?)(?:\(\d+\): |:\d+(?: |:|$))")
_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib/python\d[\d.]*t?|Lib)/")
_WRITTEN_BY_USER = ("<ipython-input", "<stdin>", "<python-input")
_IN_ANY_FOLDER = (
    "torchinductor_",
    "__autograph_generated",
    "/opclock/capture/",
    "/opclock/keras.py",
)


def file_of(frame: str) -> str | None:
    """Read ``train.py(12): step``, ``train.py:12 step`` or ``train.py:12``. None for a built-in."""
    match = _FILE.match(frame)
    return match[1].replace("\\", "/") if match else None


def is_library_frame(frame: str) -> bool:
    file = file_of(frame)
    return file is None or is_library_file(file)


def is_library_file(file: str) -> bool:
    """PyTorch cuts a path to the part below ``sys.path``, so only a package's name can tell."""
    if file.startswith("<"):
        return not file.startswith(_WRITTEN_BY_USER)
    package = _INSTALLED.sub("", file).partition("/")[0].removesuffix(".py")
    return package in _LIBRARIES or any(part in file for part in _IN_ANY_FOLDER)
