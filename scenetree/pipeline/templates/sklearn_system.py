"""The system `example`: logistic regression on the mean and deviation of each log-mel band."""

from typing import Annotated

import numpy as np
from pydantic import Field

from scenetree.config.schema import Count, OptionalConfig
from scenetree.systems.base import SystemSpec, TrainingSet
from scenetree.systems.conversion import convert_estimator
from scenetree.systems.onnx_predictor import OnnxPredictor, summarize_clips


class Config(OptionalConfig):
    """The `example` section of params.yaml."""

    regularization: Annotated[float, Field(gt=0)]
    iterations: Count


def train_system(config: Config, training: TrainingSet, rng: np.random.Generator) -> OnnxPredictor:
    """Fit on one split's training clips. Any classifier that skl2onnx converts can replace this one."""
    # Each `dvc repro` imports this module, so the slow imports are deferred.
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    vectors = summarize_clips(training.features)
    classifier = LogisticRegression(
        alpha=config.regularization,
        max_iter=config.iterations,
        class_weight="balanced",
        random_state=int(rng.integers(1 << 31)),
    )
    estimator = make_pipeline(StandardScaler(), classifier).fit(vectors, training.labels)
    return convert_estimator(estimator, vectors)


SYSTEM = SystemSpec(
    name="example",
    config_type=Config,
    required_features=("log_mel",),
    trainer=train_system,
    predictor_type=OnnxPredictor,
)
