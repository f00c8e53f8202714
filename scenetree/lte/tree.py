"""The label tree: a recursive bisection of the classes that separates the most confusable ones last."""

from collections.abc import Callable

import numpy as np

LEFT, RIGHT = -1, 1


def learn_tree(class_count: int, estimate_confusion: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Bisect the classes breadth first, until each leaf has one class.

    Args:
        class_count: The number of classes, 2 or more.
        estimate_confusion: Maps n class indices to their mean predicted probabilities, shape (n, n).

    Returns:
        Shape (class_count - 1, class_count). For each split node and class: LEFT, RIGHT, or 0 if the class
        is not in the node.
    """
    sides = np.zeros((class_count - 1, class_count), np.int8)
    queue = [np.arange(class_count)]
    for node in sides:
        classes = queue.pop(0)
        is_left = bisect_classes(estimate_confusion(classes)) if len(classes) > 2 else np.array([True, False])
        node[classes] = np.where(is_left, LEFT, RIGHT)
        queue += [child for child in (classes[is_left], classes[~is_left]) if len(child) > 1]
    return sides


def bisect_classes(confusion: np.ndarray) -> np.ndarray:
    """Return the mask of the first class's cluster, by spectral clustering (Ng, Jordan and Weiss 2001)."""
    affinity = (confusion + confusion.T) / 2 + 1e-6  # connects a class that is never confused
    np.fill_diagonal(affinity, 0)
    scale = affinity.sum(axis=1) ** -0.5
    second_vector, first_vector = np.linalg.eigh(scale[:, None] * affinity * scale)[1][:, -2:].T
    angles = np.arctan2(second_vector, np.abs(first_vector))

    def compute_inertia(mask: np.ndarray) -> float:
        return sum(len(cluster) * np.exp(1j * cluster).var() for cluster in (angles[mask], angles[~mask]))

    # The normalized rows lie on an arc, so the optimal 2-means clustering is one of its cuts.
    ranks = angles.argsort().argsort()
    best_mask = min((ranks < cut for cut in range(1, len(ranks))), key=compute_inertia)
    return best_mask == best_mask[0]
