"""The systems: classifiers from features to class probabilities.

A module in this package registers built-in systems by defining `SYSTEMS`, a tuple of `SystemSpec`, and
predictor classes that no such system lists by defining `PREDICTOR_TYPES`. The first stage and prediction
import all of these modules, so they import training libraries inside their functions.
"""
