import os
import subprocess
import sys

import pytest

# A process of its own, as oneDNN reads its limit once.
COMPARE = """
import sys
from pathlib import Path
import numpy as np
from devtools.faces import packaged_orl
from kcnrc.vision import cards, catalogue, decode, geometry, runtime

weights, card = Path(sys.argv[1]), cards.EmbedderCard.read(cards.BUILT_IN / "sface.toml")
pipeline = catalogue.Catalogue(weights).pipeline("sface")
model = runtime.read_model(weights / card.file, (1, 3, 112, 112))
in_floats = runtime._core().compile_model(model, "CPU", runtime._config("f32", 1, 1))
for photos in packaged_orl().values():
    face = pipeline.look(decode.Picture(photos[0])).face
    exact = in_floats(geometry.aligned(face.crop, face.in_crop.landmarks).transpose(2, 0, 1)[None].astype("f"))[0][0]
    print(np.linalg.norm(face.vector() - exact) / np.linalg.norm(exact))
"""


@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_vectors_stay_close_to_those_in_floats(weights, instructions):
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    errors = subprocess.check_output([sys.executable, "-c", COMPARE, weights], env=environment).split()
    assert len(errors) > 10
    assert max(map(float, errors)) < 0.1


SATURATE = """
import numpy as np
from kcnrc.vision import eight_bit, runtime

openvino = runtime._openvino()
ops, full = openvino.opset13, np.ones((1, 64, 8, 8), "f")
inputs = ops.parameter(full.shape, np.float32)
layer = ops.convolution(ops.relu(inputs), ops.constant(np.ones((64, 64, 1, 1), "f")), [1, 1], [0, 0], [0, 0], [1, 1])
model = openvino.Model([ops.relu(layer)], [inputs])
eight_bit.quantise(model, [eight_bit.Activations(np.zeros(64), np.ones(64), np.zeros(64))])
print(runtime._core().compile_model(model, "CPU", runtime._config("f32", 1, 1))(full)[0].min())
"""


def test_the_largest_products_do_not_saturate_without_vnni():
    total = subprocess.check_output([sys.executable, "-c", SATURATE], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert float(total) == pytest.approx(64, rel=0.01)
