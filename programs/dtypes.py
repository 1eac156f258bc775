"""Element types: NumPy dtypes, their ONNX equivalents and their numeric limits."""

from functools import cache

import ml_dtypes
import numpy as np
from onnx import helper

from .program import DType

FLOAT32, FLOAT64, FLOAT16 = np.dtype("float32"), np.dtype("float64"), np.dtype("float16")
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INT64, BOOL, STRING = np.dtype("int64"), np.dtype("bool"), np.dtype(object)


@cache
def to_onnx_type(dtype: DType) -> int:
    """Return the TensorProto.DataType value of `dtype`."""
    return int(helper.np_dtype_to_tensor_dtype(STRING if dtype.kind == "U" else dtype))


@cache
def from_onnx_type(onnx_type: int) -> DType:
    return helper.tensor_dtype_to_np_dtype(onnx_type)


@cache
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


def is_wide_float(dtype: DType) -> bool:
    return dtype in (FLOAT32, FLOAT64)


@cache
def is_integer(dtype: DType) -> bool:
    return "int" in dtype.name


@cache
def is_native(dtype: DType) -> bool:
    """Return whether `dtype` is built into NumPy, which .npz files and onnxruntime's Python API require."""
    return dtype.type.__module__ == "numpy"


@cache
def get_limits(dtype: DType) -> tuple[float, float]:
    """Return the minimum and maximum finite values of `dtype`."""
    if is_float(dtype):
        return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)
    return int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)


@cache
def get_ulp(dtype: DType) -> float:
    """Return the unit in the last place at 1.0 (the machine epsilon) of a float `dtype`."""
    return float(ml_dtypes.finfo(dtype).eps)


def get_smallest_subnormal(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).smallest_subnormal)
