"""Reads the layer and the phase from a node's name, as TensorFlow spells them."""

import re
from functools import lru_cache

from msgspec.structs import replace

from opclock.model.operators import Operator, Phase
from opclock.readers.tensorflow.names import as_written, sender_of

_GRADIENT = re.compile(r"^(?:.*/)?(?:gradient_tape|gradients)(?:_\d+)?/")
_GRADIENT_OF_NODE = re.compile(r"(?:^|/)[^/]*_grad(?:_\d+)?(?:/.*)?$")
_OPTIMIZER = re.compile(
    r"(?:^|/)(?:adam[wa]?x?|nadam|ada(?:grad|delta|factor)|sgd|gradient_?descent|momentum|rms_?prop"
    r"|ftrl|lamb|lion|muon|loss_scale_optimizer|optimizer|OptimizeLoss)(?:_\d+)*(?:/|$)",
    re.IGNORECASE,
)
_APPLIES_GRADIENT = re.compile(r"(?:Resource)?(?:Sparse)?Apply[A-Z]")
_GRAPPLER_PASSES = r"ArithmeticOptimizer|ConstantFolding\w*|LayoutOptimizer"
_GRAPPLER = re.compile(rf"(?:{_GRAPPLER_PASSES})(?:/|$)")
_VARIABLE_READ = re.compile(r"/ReadVariableOp(?:_\d+)?$")
_HELPER = re.compile(
    r"/(?:moments|Tensordot|Gelu|l2_normalize|stateless_dropout|(?:stateless_)?random_uniform"
    rf"|{_GRAPPLER_PASSES})(?:_\d+)?(?:/.*)?$"
)
"""The scopes that TensorFlow's own functions and optimisers open inside a layer."""
_NORMALISES = re.compile(r"/batchnorm/(?:add|mul|sub|Rsqrt)[^/]*(?:/|$)")
_COUNTER = re.compile(r"_\d+$")


def placed_by_name(operators: list[Operator]) -> list[Operator]:
    """Fill in the scopes and phases that are missing. Pass all of a run's operators together."""
    trains = any(operator.phase == "backward" or _gradient(operator.name) for operator in operators)
    return [
        replace(operator, scope=scope, phase=operator.phase or _phase(operator, scope, trains))
        for operator, scope in zip(operators, _layers(operators), strict=True)
    ]


def _gradient(name: str) -> re.Match[str] | None:
    return _GRADIENT.match(name) if "gradient" in name else None


def _layers(operators: list[Operator]) -> list[str]:
    """Both passes of a layer share its scope.

    Gradients and variable reads are named under the *node* that they serve, which is no layer:
    they move up to the scope in which other nodes ran.
    """
    scopes, serving = [], []
    for index, operator in enumerate(operators):
        if operator.scope is not None:
            scopes.append(operator.scope)
            continue
        name = sender_of(as_written(operator.name))
        scope = name.rpartition("/")[0]
        if gradient := _gradient(name):
            scope = _GRADIENT_OF_NODE.sub("", scope[gradient.end() :])
        if gradient or ("/ReadVariableOp" in name and _VARIABLE_READ.search(name)):
            serving.append(index)
        scopes.append(scope)
    scopes = _without_helpers(operators, scopes)
    if not serving:
        return scopes
    followers = set(serving)
    layers = {scope for index, scope in enumerate(scopes) if index not in followers}
    above = {layer[:at] for layer in layers for at, letter in enumerate(layer) if letter == "/"}
    nodes = {as_written(operator.name) for operator in operators}
    # The node itself may have been fused or folded away. It is then known by its usual name.
    types = {"Cast", *(operator.type for operator in operators)}
    for index in serving:
        scope = scopes[index]
        parent, _, last = scope.rpartition("/")
        is_node = scope in nodes or _COUNTER.sub("", last) in types
        is_node |= bool(parent) and parent in layers and parent not in above
        if is_node and scope not in layers and scope not in above:
            scopes[index] = parent
    return scopes


def _without_helpers(operators: list[Operator], scopes: list[str]) -> list[str]:
    distinct = set(scopes)
    # People call their own layers `batchnorm` too, so TensorFlow's is known by what it holds.
    normalising = {
        scope
        for operator, scope in zip(operators, scopes, strict=True)
        if scope.endswith("/batchnorm") and f"{scope}/moments" not in distinct
        if _NORMALISES.search(operator.name) or f"{scope.rpartition('/')[0]}/moments" in distinct
    }

    def layer(scope: str) -> str:
        around, batchnorm, _ = scope.rpartition("/batchnorm")
        is_inside = around + batchnorm in normalising and f"{scope}/".startswith(
            f"{around}/batchnorm/"
        )
        return _HELPER.sub("", around if is_inside else scope)

    layer_of = {scope: layer(scope) for scope in distinct}
    return [layer_of[scope] for scope in scopes]


@lru_cache(maxsize=4096)
def _is_optimizer(scope: str) -> bool:
    return bool(_OPTIMIZER.search(scope))


def _phase(operator: Operator, scope: str, trains: bool) -> Phase:
    if "Apply" in operator.type and _APPLIES_GRADIENT.match(operator.type):
        return "optimizer"
    if _gradient(operator.name):
        return "backward"
    if _is_optimizer(scope):
        return "optimizer"
    # In a training step, a node outside every layer could belong to any pass.
    unplaced = operator.scope is None and (not scope or _GRAPPLER.match(scope))
    return "other" if unplaced and (trains or not operator.in_graph) else "forward"
