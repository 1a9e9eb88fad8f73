import numpy as np

from kcnrc.vision import runtime
from kcnrc.vision.yunet_heads import one_row_an_anchor


def test_the_joined_branches_give_the_networks_own_outputs(weights):
    model = runtime.read_model(next(weights.glob("*yunet*.onnx")), (2, 3, 64, 96))
    outputs = [result.input_value(0) for result in model.get_results()]
    joined = one_row_an_anchor(runtime._openvino().opset13, outputs).output(0)
    both = runtime._openvino().Model([joined, *outputs], model.get_parameters())
    images = np.random.default_rng(0).uniform(0, 255, (2, 3, 64, 96)).astype(np.float32)
    rows, *own = runtime._core().compile_model(both, "CPU", runtime._config("f32", 1, 1))(images).to_tuple()
    expected = np.concatenate([np.concatenate(own[stride::3], axis=2) for stride in range(3)], axis=1)
    np.testing.assert_allclose(rows, expected, atol=1e-4)
