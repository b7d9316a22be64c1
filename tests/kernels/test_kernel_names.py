import pytest

from opclock.analysis.efficiency.kernel_names import uses_matrix_units
from opclock.model.kernel_names import short_names
from opclock.readers.common.kernel_kinds import kind_by_kernel_name

ADD = (
    "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl<at::native::"
    "CUDAFunctor_add<float> >(at::TensorIteratorBase&)::{lambda(int)#1}>(int)"
)
COPY = ADD.replace("CUDAFunctor_add", "direct_copy_kernel_cuda")
NORM = "std::enable_if<((8)>(0)), void>::type vllm::rms_norm_kernel<c10::BFloat16, 8>(long)"
CUTLASS = "cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_64x3_tn_align2"
TENSILE = "Cijk_Alik_Bljk_BBS_BH_Bias_UserArgs_MT32x32x256_MI16x16x1_SN_NTA0"


@pytest.mark.parametrize(
    ("name", "short", "kind", "matrix_units"),
    [
        (ADD, "elementwise_kernel<CUDAFunctor_add>", "elementwise", None),
        (COPY, "elementwise_kernel<direct_copy_kernel_cuda>", "layout", None),
        (NORM, "rms_norm_kernel", "normalization", None),
        (NORM[:-20], "rms_norm_kernel", "normalization", None),
        (f"void cutlass::Kernel2<{CUTLASS}>({CUTLASS}::Params)", CUTLASS, "matmul", True),
        (TENSILE, "Cijk_Alik_Bljk_BBS…MT32x32x256", "matmul", True),
        ("_ZN4vllm19cross_device_reduceIfEEvPT_.kd", "cross_device_reduce", "communication", None),
        ("void (anonymous namespace)::flash_fwd<1>(int)", "flash_fwd", "attention", None),
        ("void reshape_and_cache_flash<1>(int)", "reshape_and_cache_flash", "layout", None),
        ("void fbgemm_gpu::bounds_check<int>(int)", "bounds_check", "other", None),
        ("ampere_sgemm_32x32_sliced1x4_tn", None, "matmul", False),
        ("volta_scudnn_128x64_relu_interior_nn_v1", None, "convolution", False),
        ("triton_poi_fused_convolution_relu_0", None, "elementwise", None),
        ("triton_red_fused_addmm_native_layer_norm_1", None, "normalization", None),
        ("triton_per_fused_add_2", None, "reduction", None),
        ("my_sgemm/dense/Mystery", None, "other", None),
        ("_Znonsense", None, "other", None),
        ("", None, "other", None),
    ],
)
def test_what_a_name_says(name, short, kind, matrix_units):
    assert short_names([name]) == {name: short or name}
    assert kind_by_kernel_name(name) == kind
    assert uses_matrix_units(name) is matrix_units


def test_namesakes_add_what_tells_them_apart():
    names = ["void f<float, 1>(int)", "void f<float, 2>(int)", "void f<half, 2>(int)", "void g()"]
    assert list(short_names(names).values()) == ["f [1]", "f [float, 2]", "f [half]", "g"]
    assert len(set(short_names(["f(int*)", "f(int&)", "a::f(int*)", "f"]).values())) == 4
