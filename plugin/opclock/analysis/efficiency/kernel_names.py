"""What the name of a matmul's or a convolution's kernel tells of its arithmetic."""

import re
from functools import lru_cache

_TENSILE = r"Cijk_A[a-z]{3}_B[a-z]{3}_"
"""How AMD's matmul kernels begin. Their types follow."""

WITHOUT_MATRIX_UNITS = re.compile(
    r"[sh]gemm|[sh]cudnn|simt|ffma|gemv|gemmk1|dot_kernel|implicit_convolve"
    r"|[wd]grad_(alg\d_)?engine"
)
"""NVIDIA's kernels that use the ordinary cores."""
_WITH_MATRIX_UNITS = re.compile(
    r"[shidc](884|1688|16816|161616|8816|16832|16864)|tensorop|[wgu]mma|tensor\d+x\d+|warpgroupsize"
    r"|^nvjet|_m\d+x\d+x\d+_cga|mfma|xdl|^Cijk_\w*_MI\d+x\d+",
    re.IGNORECASE,
)
"""Kernels that are named after a matrix instruction, or of a family that is built on one."""
HALF = re.compile(r"half|fp?16|bfloat|hgemm|hcudnn", re.IGNORECASE)
FLOAT32 = re.compile(
    rf"^(?!.*({HALF.pattern})).*(sgemm|scudnn|f32f32_f32f32|_engine\w*<float|{_TENSILE}S_?B)"
)
TF32 = re.compile(rf"[tx]f32|tensorop_s1688gemm_\d|nvjet\w*_sss_|{_TENSILE}S_MX_")
UNALIGNED = re.compile(r"_align[124](?!\d)")
"""CUTLASS's kernels that load fewer elements at a time, because a size forces them to."""
LOADS_FOUR = re.compile(r"_align4(?!\d)")


@lru_cache(maxsize=4096)
def uses_matrix_units(kernel: str) -> bool | None:
    """None where the name does not say."""
    if "/" in kernel.partition("<")[0]:  # A node's path, which the user chose.
        return None
    if _WITH_MATRIX_UNITS.search(kernel):
        return True
    return False if WITHOUT_MATRIX_UNITS.search(kernel) and not TF32.search(kernel) else None
