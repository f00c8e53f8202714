"""The types and ranges of the shared sections of params.yaml. Each system defines its section's type.

Defaults are in params.yaml only, where DVC tracks them. So this module affects no result, and is excluded
from the stages' fingerprints.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from scenetree.errors import ParameterError, format_bullet_list

Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Criterion = Literal["variance", "magnitude"]
MODULE_KEY = "module"  # in the section of a user's system, the module that defines it


class ConfigSection(BaseModel):
    """Base class of the sections: immutable, strictly typed, and without unknown keys."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class OptionalConfig(ConfigSection):
    """A section that can be disabled. Each system's section derives from it."""

    enabled: bool


class DatasetConfig(ConfigSection):
    """The `dataset` section."""

    name: Literal[
        "demo", "custom", "dcase2013", "tut2016", "tut2017", "tau2019", "tau2020", "tau2022", "esc10", "esc50"
    ]
    path: str | None
    corrections: str | None
    seed: Seed
    clip_seconds: Annotated[float, Field(ge=1, le=600)]
    folds: Annotated[int, Field(ge=2, le=100)]
    split_by: str
    skip_bad: bool
    remove_errors: bool

    @model_validator(mode="after")
    def _validate_path(self) -> Self:
        if self.name == "custom" and not self.path:
            raise ValueError("dataset.path must name a directory or a manifest when dataset.name is 'custom'")
        if self.name == "demo" and self.path:
            raise ValueError(
                f"dataset.path is {self.path!r}, but dataset.name is 'demo': "
                "set dataset.name to 'custom', or dataset.path to ''"
            )
        return self


class AudioConfig(ConfigSection):
    """The `audio` section."""

    sample_rate: Annotated[int, Field(ge=8000, le=384_000)]
    frame_seconds: Annotated[float, Field(ge=0.005, le=0.5)]
    hop_seconds: Annotated[float, Field(ge=0.002, le=0.5)]

    @model_validator(mode="after")
    def _validate_hop(self) -> Self:
        _require_at_most(self, "audio", "hop_seconds", "frame_seconds")
        return self


class DenoiseConfig(ConfigSection):
    """The `denoise` section."""

    window_seconds: Annotated[float, Field(ge=0.1, le=30)]


class FeaturesConfig(ConfigSection):
    """The `features` section."""

    segment_seconds: Annotated[float, Field(ge=0.01, le=30)]
    segment_hop_seconds: Annotated[float, Field(ge=0.01, le=30)]
    mel_bands: Annotated[int, Field(ge=8, le=512)]

    @model_validator(mode="after")
    def _validate_hop(self) -> Self:
        _require_at_most(self, "features", "segment_hop_seconds", "segment_seconds")
        return self


class AugmentationConfig(OptionalConfig):
    """The `augmentation` section."""

    copies: Annotated[int, Field(ge=1, le=16)]


class LabelTreeConfig(OptionalConfig):
    """The `label_tree` section."""

    trees: Annotated[int, Field(ge=2)]
    rows_per_tree: Annotated[int, Field(ge=20)] | Literal["all"]
    parts: Annotated[int, Field(ge=2)]


class CullConfig(ConfigSection):
    """The `cull` section."""

    ratio: Fraction
    criterion: Criterion


class NetworkConfig(OptionalConfig):
    """The training parameters that the networks' sections share."""

    epochs: Count | Literal["auto"]
    batch_size: Count
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    schedule: Literal["constant", "cosine"]
    mixup: NonNegative
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"]
    runs: Count


class PretrainedConfig(ConfigSection):
    """The `pretrained` section."""

    model: Annotated[str, Field(min_length=1)]
    revision: Annotated[str, Field(min_length=1)]


class EnsembleConfig(OptionalConfig):
    """The `ensemble` section. Each key that is not a field is the prior weight of a system."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, NonNegative] = Field(init=False)

    fit_weights: bool

    @property
    def weights(self) -> dict[str, float]:
        """The weights by system name."""
        return self.__pydantic_extra__


class PackageConfig(OptionalConfig):
    """The `package` section."""

    systems: Annotated[list[str], Field(min_length=1)] | Literal["all"]


class ScoreConfig(ConfigSection):
    """The `score` section."""

    evaluation: bool
    by: list[str] | Literal["auto"]


class RobustnessConfig(OptionalConfig):
    """The `robustness` section."""

    clips: Count
    seconds: Annotated[float, Field(gt=0)]


class Params(ConfigSection):
    """The content of params.yaml. The systems' sections are validated by `get_section`."""

    model_config = ConfigDict(extra="allow")

    seed: Seed
    dataset: DatasetConfig
    audio: AudioConfig
    denoise: DenoiseConfig
    features: FeaturesConfig
    augmentation: AugmentationConfig
    label_tree: LabelTreeConfig
    cull: CullConfig
    pretrained: PretrainedConfig
    transfer: OptionalConfig  # also enables the encoder, which other systems can use
    ensemble: EnsembleConfig
    package: PackageConfig
    score: ScoreConfig
    robustness: RobustnessConfig

    @property
    def extra_sections(self) -> dict[str, dict[str, Any]]:
        """The unvalidated sections that this class does not declare, by name."""
        return self.model_extra or {}

    def get_section[Config: ConfigSection](self, name: str, config_type: type[Config]) -> Config:
        """Return section `name` as a `config_type`. Raises ParameterError if it is missing or invalid."""
        if (values := self.model_dump(include={name}).get(name)) is None:
            raise ParameterError(f"section {name!r} is missing from params.yaml")
        values.pop(MODULE_KEY, None)
        return _validate_section(config_type, values, (name,))

    @model_validator(mode="after")
    def _validate_extra_sections(self) -> Self:
        for name, value in self.extra_sections.items():
            if not isinstance(value, dict):
                raise ValueError(f"{name} is unknown; seed is the only parameter outside a section")
        return self


def load_params(path: Path) -> Params:
    """Read and validate a parameter file. Raises ParameterError if it is invalid."""
    # YAML 1.2, because DVC writes small floats as `1e-05`, which YAML 1.1 parses as a string.
    try:
        return parse_params(YAML(typ="safe", pure=True).load(path))
    except YAMLError as error:
        raise ParameterError(f"{path} is not valid YAML: {error}") from None


def parse_params(values: Any) -> Params:
    """Validate the shared sections of `values`. Raises ParameterError with one line for each error."""
    return _validate_section(Params, values, ())


def _validate_section[Config: ConfigSection](
    config_type: type[Config], values: Any, prefix: tuple[str, ...]
) -> Config:
    try:
        return config_type.model_validate(values)
    except ValidationError as error:
        lines = _describe_errors(error, config_type, prefix)
        raise ParameterError(format_bullet_list("invalid parameters", lines)) from None


def _describe_errors(
    error: ValidationError, config_type: type[ConfigSection], prefix: tuple[str, ...]
) -> list[str]:
    """Return one line for each parameter. A union, such as `epochs`, has one error for each member."""
    lines, constraints = [], dict[tuple[str, str], list[str]]()
    for detail in error.errors():
        location = (*prefix, *map(str, detail["loc"]))
        name = ".".join(location[:2]) or "params.yaml"
        if detail["type"] == "value_error":
            lines.append(str(detail["ctx"]["error"]))
        elif detail["type"] == "missing":
            lines.append(f"{name} is missing")
        elif detail["type"] == "extra_forbidden":
            section: Any = config_type if prefix else config_type.model_fields[location[0]].annotation
            lines.append(f"{name} is unknown; expected one of {', '.join(section.model_fields)}")
        else:
            constraint = detail["msg"].split("should ", 1)[-1]
            constraints.setdefault((name, repr(detail["input"])), []).append(constraint)
    return lines + [
        f"{name} must {' or '.join(alternatives)}; got {value}"
        for (name, value), alternatives in constraints.items()
    ]


def _require_at_most(section: ConfigSection, prefix: str, name: str, limit_name: str) -> None:
    value, limit = getattr(section, name), getattr(section, limit_name)
    if value > limit:
        raise ValueError(f"{prefix}.{name} must be at most {prefix}.{limit_name} ({limit}); got {value}")
