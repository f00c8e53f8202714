"""The system `transfer`: a linear discriminant on the states of a pretrained encoder."""

from scenetree.config.schema import OptionalConfig
from scenetree.systems.base import SystemSpec
from scenetree.systems.linear import LinearPredictor, train_linear

SYSTEMS = (
    SystemSpec("transfer", OptionalConfig, ("pretrained",), train_linear, LinearPredictor, is_robust=True),
)
