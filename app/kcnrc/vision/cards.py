"""Model cards: TOML files that say where a network's weights are and what it takes."""

import hashlib
import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kcnrc.errors import Unavailable

BUILT_IN = Path(__file__).with_name("builtin_cards")


class WeightsCard(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str = Field(pattern=r"^[^/\\]+\.onnx$")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    urls: tuple[str, ...] = ()
    licence: str = ""
    terms: str = ""  # Weights that have any are downloaded only once they are accepted.

    @property
    def activations(self) -> Path | None:
        """The file of their ranges, which `make statistics` writes for the built-in weights."""
        return next(BUILT_IN.glob(f"*.{self.sha256[:16]}.npz"), None)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            cause = "; ".join(f"{item['loc'][0]}: {item['msg']}" for item in error.errors())
        except (OSError, ValueError) as error:
            cause = str(error)
        raise Unavailable("bad_model_card", f"The model card {path.name} cannot be used: {cause}.")


class EmbedderCard(WeightsCard):
    """A network that takes one face aligned to the five-point template, as (pixel - mean) / std."""

    input_px: int = Field(default=112, ge=32, le=512)
    channels: Literal["rgb", "bgr"]
    mean: float
    std: float = Field(gt=0)
    # The first numbers of the vector for the test pattern, checked whenever the network is loaded.
    check: tuple[float, ...] = ()

    @property
    def fingerprint(self) -> str:
        """Changes with anything that changes the vectors."""
        settings = self.model_dump_json(exclude={"file", "urls", "licence", "terms", "check"})
        return hashlib.sha256(settings.encode()).hexdigest()[:8]


def built_in_card(name: str) -> WeightsCard:
    return WeightsCard.read(BUILT_IN / f"{name}.toml")


def embedder_cards(models_dir: Path) -> dict[str, Path]:
    """Card files by the name that a gallery's `features` uses."""
    own = {path.stem: path for path in sorted(models_dir.glob("*.toml"))}
    return {"buffalo_s": BUILT_IN / "buffalo_s.toml"} | own | {"sface": BUILT_IN / "sface.toml"}
