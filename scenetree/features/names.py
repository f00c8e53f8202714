"""The names of the features that systems can require. docs/extending.md gives their shapes."""

# The paper's names: suffix 0 is the input signal, and suffix 1 the denoised signal.
LTE_FEATURE_SETS = ("gam0", "mfcc0", "log0", "gam1", "mfcc1", "log1")
VECTOR_FEATURES = ("statistics", "activity", "pretrained")  # one row for each clip
SYSTEM_FEATURES = ("log_mel", "frame_mfcc", *LTE_FEATURE_SETS, "lte", "patch_mask", *VECTOR_FEATURES)
