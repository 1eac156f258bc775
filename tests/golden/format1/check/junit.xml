<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="1" errors="0" skipped="0" time="0.5">
  <testsuite name="fusefuzz onnxruntime 1.32.0" tests="1" failures="1" errors="0" skipped="0" time="0.5">
    <testcase classname="findings" name="EliminateSlice-wrong-shape-648618b4">
      <failure type="wrong-shape" message="EliminateSlice: wrong-shape on Slice when Slice.steps is set">output y: expected float32[1, 2], got float32[2, 2]

opset 17
input x: float32[2,2] {3.5, 0.75, 2.75, 1.375}
weight w: int64[1] {0}
weight w1: int64[1] {9223372036854775807}
weight w2: int64[1] {2}
t = Neg(x)
t1 = Slice(t, w, w1, &#34;&#34;, w2)
y = Neg(t1)
output y

fusefuzz replay check/findings/EliminateSlice-wrong-shape-648618b4</failure>
    </testcase>
  </testsuite>
</testsuites>
