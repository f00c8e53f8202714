"""The label-tree embedding as a scikit-learn transformer."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from scenetree.config.schema import LabelTreeConfig
from scenetree.lte.binning import MAX_FEATURES
from scenetree.lte.embedding import UNSEEN, fit_embedding
from scenetree.sampling.folds import count_group_sizes


class LabelTreeEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Maps each row to its (left, right) probabilities at the nodes of a learned label tree.

    The output has 2 (classes - 1) columns. As with `TargetEncoder`, `fit_transform` differs from `fit` then
    `transform`: it is cross-fitted, embedding each row with the trees that held its group out, so that a
    model can be trained on the result.

    Args:
        trees: The number of trees in each node's forest.
        rows_per_tree: The maximum size of a tree's bootstrap sample, or "all".
        parts: The number of cross-fitting folds; each tree holds out one.
        random_state: The seed.
    """

    def __init__(
        self,
        trees: int = 200,
        rows_per_tree: int | Literal["all"] = 8192,
        parts: int = 4,
        random_state: int | None = None,
    ) -> None:
        self.trees = trees
        self.rows_per_tree = rows_per_tree
        self.parts = parts
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to features `X` (rows, features) and labels `y` (rows,).

        `groups` (rows,) identifies each row's recording. Without it, rows are treated as independent.

        Raises:
            ValueError: For more than 255 features, fewer than two classes, or a class with one group.
        """
        self._fit_embedding(X, y, groups)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
        """Fit as in `fit`, and return the cross-fitted embedding, shape (rows, 2 (classes - 1))."""
        return self._embed_rows(*self._fit_embedding(X, y, groups))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the embedding of unseen rows `X`, shape (rows, 2 (classes - 1))."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        return self._embed_rows(features, np.full(len(features), UNSEEN))

    def _fit_embedding(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        features, y = validate_data(self, X, y, dtype=np.float32, order="C", ensure_min_samples=4)
        check_classification_targets(y)
        check_consistent_length(features, groups)
        if features.shape[1] > MAX_FEATURES:
            raise ValueError(f"X must have at most {MAX_FEATURES} features; got {features.shape[1]}")
        self.classes_, labels = np.unique(y, return_inverse=True)
        group_indices = (
            np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        counts = (count_group_sizes(labels, group_indices, len(self.classes_)) > 0).sum(axis=1)
        if len(counts) < 2 or counts.min() < 2:
            raise ValueError(
                f"y must have more than one class, each with 2 or more groups; got group counts {counts}"
            )
        parameters = {name: getattr(self, name) for name in ("trees", "rows_per_tree", "parts")}
        config = LabelTreeConfig.model_validate({"enabled": True} | parameters, strict=False)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        self.embedding_ = fit_embedding(features, labels, group_indices, config, rng)
        self._n_features_out = 2 * (len(self.classes_) - 1)
        return features, group_indices

    def _embed_rows(self, features: np.ndarray, groups: np.ndarray) -> np.ndarray:
        left = self.embedding_.transform(features, groups)
        return np.stack([left, 1 - left], axis=-1).reshape(len(left), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
