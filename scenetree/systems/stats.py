"""The system `stats`: linear discriminants on the clip statistics."""

from scenetree.config.schema import OptionalConfig
from scenetree.systems.adaptive import AdaptivePredictor, train_adaptive
from scenetree.systems.base import SystemSpec
from scenetree.systems.linear import LinearPredictor

FEATURES, PREDICTOR_TYPES = ("statistics", "activity"), (AdaptivePredictor, LinearPredictor)
SYSTEMS = (SystemSpec("stats", OptionalConfig, FEATURES, train_adaptive, PREDICTOR_TYPES, uses_copies=True),)
