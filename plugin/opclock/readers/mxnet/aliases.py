"""MXNet's other names for its operators. A profile prints only the registered one."""

_BACKWARD = "_backward_"

# The registered name comes first. Aliases that only change its letter case, or only add or drop a
# namespace (`_sparse_`, `_npx_`, a leading underscore), are left out: a search finds the name.
_GROUPS = (
    "BatchNorm batch_norm",
    "BlockGrad stop_gradient",
    "CTCLoss ctc_loss",
    "Flatten batch_flatten",
    "FullyConnected fully_connected",
    "LayerNorm layer_norm",
    "LeakyReLU leaky_relu",
    "ROIPooling roi_pooling",
    "SequenceMask sequence_mask",
    "SliceChannel split",
    "SwapAxis swapaxes",
    "_contrib_MultiBoxDetection multibox_detection",
    "_contrib_MultiBoxPrior multibox_prior",
    "_contrib_MultiBoxTarget multibox_target",
    "_contrib_box_nms _contrib_box_non_maximum_suppression",
    "_copy identity",
    "_np_any _np_sometrue",
    "_np_max _np_amax",
    "_np_min _np_amin",
    "_np_prod _np_product",
    "_slice_assign _crop_assign",
    "_slice_assign_scalar _crop_assign_scalar",
    "add_n ElementWiseSum",
    "broadcast_add broadcast_plus",
    "broadcast_axis broadcast_axes",
    "broadcast_sub broadcast_minus",
    "elemwise_add _add _plus",
    "elemwise_div _div",
    "elemwise_mul _mul",
    "elemwise_sub _sub _minus",
    "max max_axis",
    "min min_axis",
    "pick choose_element_0index",
    "reverse flip",
    "slice crop",
    "sum sum_axis",
)
_SCALAR_OPERATIONS = (
    "div", "equal", "greater", "greater_equal", "hypot", "lesser", "lesser_equal", "logical_and",
    "logical_or", "logical_xor", "maximum", "minimum", "minus", "mod", "mul", "not_equal", "plus",
    "power",
)  # fmt: skip
_REVERSED_SCALAR_OPERATIONS = ("div", "minus", "mod", "power")

_NAMES = {
    name: names
    for names in (
        *(group.split() for group in _GROUPS),
        *([f"_{op}_scalar", f"_{op.title().replace('_', '')}Scalar"] for op in _SCALAR_OPERATIONS),
        *([f"_r{op}_scalar", f"_R{op.title()}Scalar"] for op in _REVERSED_SCALAR_OPERATIONS),
    )
    for name in names
}


def aliases_of(op_type: str) -> tuple[str, ...]:
    """The type's other names: ``_backward_reverse`` is also ``_backward_flip``."""
    if forward := forward_of(op_type):
        others = (_BACKWARD + name.lstrip("_") for name in _NAMES.get(forward, ()))
    else:
        others = (name for name in _NAMES.get(op_type, ()))
    return tuple(name for name in others if name != op_type)


def forward_of(op_type: str) -> str | None:
    """The registered name of the operator that this one is the gradient of, if it is a gradient."""
    if not op_type.lower().startswith(_BACKWARD):
        return None
    name = op_type[len(_BACKWARD) :]
    names = _NAMES.get(name) or _NAMES.get(f"_{name}")
    return names[0] if names else name
