"""A training run's configuration file."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import yaml

from copasg_datasets.errors import InputError

_SHARES = ("warmup", "averaging", "varied", "partial_masks")
_ACCEPTED: dict[Any, Any] = {float: float | int, float | None: float | int | None, dict[str, Any]: dict}
_MAY_BE_ZERO = (*_SHARES, "seed", "weight_decay", "validation_views")


@dataclass(frozen=True)
class Settings:
    """The keys of the file. docs/models.md explains each."""

    architecture: str = "onepass"
    start_from: str | None = None
    model: dict[str, Any] = field(default_factory=dict)
    processor: dict[str, Any] = field(default_factory=dict)

    epochs: float = 30
    steps: int | None = None
    minutes: float | None = None
    clock: str = "wall"
    batch_size: int = 12
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    warmup: float = 0.02
    averaging: float = 0.998
    precision: str = "auto"
    seed: int = 0

    copies: int = 1
    varied: float = 0.3
    partial_masks: float = 0.1
    most_objects: int = 48

    validations: int = 10
    validation_views: int = 300

    def __post_init__(self) -> None:
        for option in fields(self):
            name, value = option.name, getattr(self, option.name)
            kind = _ACCEPTED.get(option.type, option.type)
            if not isinstance(value, kind) or isinstance(value, bool):
                raise InputError(f"The setting `{name}` cannot be {value!r}.")
            if isinstance(value, int | float) and not (value > 0 or (value == 0 and name in _MAY_BE_ZERO)):
                raise InputError(f"The setting `{name}` must be positive, not {value}.")
            if name in _SHARES and value > 1:
                raise InputError(f"The setting `{name}` must be between 0 and 1, not {value}.")
        if self.precision not in ("auto", "bf16", "fp32"):
            raise InputError(f"The setting `precision` must be auto, bf16 or fp32, not {self.precision!r}.")
        if self.clock not in ("wall", "cpu"):
            raise InputError(f"The setting `clock` must be wall or cpu, not {self.clock!r}.")

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Settings from YAML or JSON."""
        try:
            values = yaml.safe_load(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from error
        known = [option.name for option in fields(cls)]
        if not isinstance(values, dict):
            raise InputError(f"{path} must hold lines of `key: value`.")
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"{path}: there is no setting {unknown[0]!r}. The settings are: {', '.join(known)}.")
        return cls(**_with_numbers(values))


def _with_numbers(value: Any) -> Any:
    """YAML 1.1 reads 1e-3, which has no decimal point, as text, and so does it a number in quotes."""
    if isinstance(value, dict):
        return {name: item if name == "start_from" else _with_numbers(item) for name, item in value.items()}
    try:
        return (int(value) if value.isdecimal() else float(value)) if isinstance(value, str) else value
    except ValueError:
        return value
