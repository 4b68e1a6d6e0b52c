import numpy as np
import pytest

from bench.features import measure
from bench.features.cases import FEATURES


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_gives_numpys_result(name):
    feature, ours, numpy = FEATURES[name], measure.start("ours"), measure.start("numpy")
    expected = measure.prepare(feature.numpy[0], "small", *numpy).once()[0]
    result = measure.prepare(feature.ours, "small", *ours).once()[0]
    assert measure.wrong(feature, result, expected) == ""
    assert measure.wrong(feature, np.asarray(result) * 2, expected) != ""
