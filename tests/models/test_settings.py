import numpy as np
import pytest

from graphrec import InputError
from graphrec.models import ARMF, NCF
from graphrec.models.registry import find_model


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factors": 0}, "factors must be greater than 0"),
        ({"sampler": "node2vec"}, "sampler must be 'vdwalk' or 'deepwalk'"),
        ({"regularization": float("nan")}, "regularization must be a finite number"),
        ({"rank": 3}, "no setting 'rank'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        ARMF.paper(**settings)


def test_settings_become_plain_values():
    model = NCF(factors=np.int64(8), layers=[4, 2])
    assert repr(model) == "NCF(factors=8, layers=(4, 2))"


def test_models_are_found_by_name():
    assert find_model("aRmF") is find_model("graphrec.models:ARMF") is ARMF
    for name in "arm", "no.such:Model", "os:system":
        with pytest.raises(InputError):
            find_model(name)
