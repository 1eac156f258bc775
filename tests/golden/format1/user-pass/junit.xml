<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1" errors="0" skipped="0" time="1.0">
  <testsuite name="fusefuzz fuse_shuffle ffa575b869" tests="2" failures="1" errors="0" skipped="0" time="1.0">
    <testcase classname="findings" name="fuse_shuffle-run-error-b4595d61">
      <failure type="run-error" message="fuse_shuffle: run-error on Reshape, Transpose">Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Reshape node. Name:&#39;&#39; Status Message: /onnxruntime_src/onnxruntime/core/providers/cpu/tensor/reshape_helper.h:91 onnxruntime::ReshapeHelper::ReshapeHelper(const onnxruntime::TensorShape&amp;, onnxruntime::TensorShapeVector&amp;, bool) input_shape_size == requested_shape_size was false. The input tensor cannot be reshaped to the requested shape. Input shape:{2,2,4,4}, requested shape:{2,4,4,4,4}


opset 17
input x: float32[2,2,4,4]
weight w: int64[5] {2, 2, 1, 4, 4}
weight w1: int64[4] {1, 4, 4, 4}
t = Reshape(x, w)
t1 = Transpose(t, perm=[1, 3, 4, 0, 2])
y = Reshape(t1, w1)
output y

fusefuzz replay user-pass/findings/fuse_shuffle-run-error-b4595d61</failure>
    </testcase>
    <testcase classname="families" name="channel-shuffle"><system-out>184 programs</system-out></testcase>
  </testsuite>
</testsuites>
