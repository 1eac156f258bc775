<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="3" failures="2" errors="0" skipped="0" time="1.8">
  <testsuite name="fusefuzz onnxruntime 1.32.0" tests="3" failures="2" errors="0" skipped="0" time="1.8">
    <testcase classname="findings" name="DivMulFusion-load-error-9691632e">
      <failure type="load-error" message="DivMulFusion: load-error on Div, Mul">InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Invalid model. Node input &#39;t&#39; is not a graph input, initializer, or output of a previous node.

opset 17
input x: float32[] {0.50579035}
weight w: float32[] {0.34599826}
weight w1: float32[] {1.0}
t = Identity(w)
t1 = Div(w1, x)
y = Mul(t, t1)
output y

fusefuzz replay campaign/findings/DivMulFusion-load-error-9691632e</failure>
    </testcase>
    <testcase classname="findings" name="DivMulFusion-wrong-shape-53e66e78">
      <failure type="wrong-shape" message="DivMulFusion: wrong-shape on Div, Mul when an operand widens the result">output y: expected float32[1], got float32[]

opset 17
input x: float32[] {-0.7059217}
weight w: float32[1] {1.0}
weight w1: float32[] {1.6670841}
t = Div(w, x)
y = Mul(t, w1)
output y

fusefuzz replay campaign/findings/DivMulFusion-wrong-shape-53e66e78</failure>
    </testcase>
    <testcase classname="families" name="div-mul"><system-out>400 programs</system-out></testcase>
  </testsuite>
</testsuites>
