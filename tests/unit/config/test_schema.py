import pytest

from scenetree.config.schema import load_params
from scenetree.errors import ParameterError
from scenetree.pipeline.validation import validate_params
from scenetree.systems.cnn_lte import CnnConfig
from tests.support.helpers import ROOT, make_param_values


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("cnn.pooling", "max", "cnn.pooling must be '1-max', '1-mean' or '1-mix'; got 'max'"),
        ("cnn.epochs", 0, "cnn.epochs must be greater than or equal to 1 or be 'auto'; got 0"),
        ("cnn.epochs", True, "cnn.epochs must be a valid integer or be 'auto'; got True"),
        ("cull.ratio", 1, "cull.ratio must be less than 1; got 1"),
        ("cnn.l2", float("nan"), "cnn.l2 must be a finite number; got nan"),
        ("densenet.multi_scale", "no", "densenet.multi_scale must be a valid boolean; got 'no'"),
        ("cull.rate", 0.1, "cull.rate is unknown; expected one of ratio, criterion"),
        ("cnn.polling", "1-max", "cnn.polling is unknown; expected one of enabled"),
        ("ensemble.stat", 1, "ensemble.stat is unknown; expected one of cnn_lte"),
        ("ensemble.stats", -1, "ensemble.stats must be greater than or equal to 0; got -1"),
        ("package.systems", ["transfer"], "package.systems must be among the enabled"),
        ("knn", {"module": "systems.absent"}, "knn.module must be a module in this workspace"),
        ("dataset.name", "custom", "dataset.path must name a directory or a manifest"),
        ("dataset.path", "mine", "set dataset.name to 'custom'"),
        ("audio.hop_seconds", 0.1, "audio.hop_seconds must be at most audio.frame_seconds (0.05); got 0.1"),
    ],
)
def test_error_names_parameter_constraint_and_value(name, value, message):
    with pytest.raises(ParameterError) as error:
        validate_params(make_param_values({name: value}))
    assert message in str(error.value)


def test_exponent_without_decimal_point_is_a_float(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text((ROOT / "params.yaml").read_text().replace("l2: 0.001", "l2: 1e-05"))
    assert load_params(path).get_section("cnn", CnnConfig).l2 == 0.00001


@pytest.mark.parametrize("text", ["", "seed: [", "seed: 0\n"])
def test_invalid_file_is_rejected(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(ParameterError):
        load_params(tmp_path / "params.yaml")
