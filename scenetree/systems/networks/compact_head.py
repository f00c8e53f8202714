"""The head of `compact`: a mixture of its discriminants, weighted by the recorder and the duration."""

import math
from typing import Any

import keras
from keras import ops

from scenetree.systems.compact_fit import EPSILON, CompactHead


def build_head(head: CompactHead) -> keras.Model:
    """Build the network from the backbone's output to an output of shape (batch, classes + 2).

    Its columns are the class probabilities, the probability that the class is a known one, and the shift.
    """
    discriminants = head.discriminants
    inputs = keras.Input((len(discriminants.mean) + 1,))
    embeddings, frame_counts = inputs[:, :-1], inputs[:, -1:]
    standardized = (embeddings - discriminants.mean) / discriminants.std
    norm = ops.sqrt(ops.mean(standardized * standardized, axis=1, keepdims=True) + EPSILON)
    dense = keras.layers.Dense(len(discriminants.bias), name="discriminants")
    scores, class_count = dense(standardized), len(discriminants.bias) // 2
    dense.set_weights([discriminants.kernel, discriminants.bias])
    matched, robust = scores[:, :class_count], scores[:, class_count:-1]

    recorder = ops.sigmoid(head.gate.slope * scores[:, -1:] + head.gate.intercept)
    short = ops.clip(ops.log(head.min_frames / frame_counts) / math.log(2), 0, 1)
    weights = ((1 - short) * (1 - recorder), (1 - short) * recorder, short)
    probabilities: Any = 0.0
    familiarity: Any = 0.0
    for weight, logits, condition in zip(weights, (matched, robust, robust), head.conditions, strict=True):
        probabilities += weight * ops.softmax(condition.inverse_temperature * logits)
        similarity = ops.max(logits, axis=1, keepdims=True) / norm
        familiarity += weight * (condition.known.slope * similarity + condition.known.intercept)
    outputs = [probabilities, ops.sigmoid(familiarity), 1 - weights[0]]
    return keras.Model(inputs, ops.concatenate(outputs, axis=1))
