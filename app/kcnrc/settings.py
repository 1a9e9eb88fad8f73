"""The service's settings. Each comes from the environment variable KCNRC_<NAME>."""

from pathlib import Path
from typing import Literal

from pydantic import Field, FilePath, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KCNRC_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("data")
    models_dir: Path = Path("models")
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    new_secret_key: SecretStr | None = None  # For `kcnrc secret rotate`.
    workers: int | None = Field(default=None, ge=0, le=64)  # Processes. By default one a core, and 8 at most.
    offline: bool = False
    statistics_file: FilePath | None = None
    failed_attempts_per_minute: float = Field(default=60, ge=1)  # For each door key.
    failed_authentications_per_minute: float = Field(default=60, ge=1)  # For each address.
    event_retention_days: float = Field(default=365, ge=0, le=36_500)  # 0 keeps them for ever.
    mqtt_url: SecretStr | None = None
    mqtt_ca_file: FilePath | None = None
    mqtt_prefix: str = Field(default="kcnrc", pattern=r"^[A-Za-z0-9_-]{1,64}$")  # One for each installation.
    mqtt_discovery_prefix: str = Field(default="homeassistant", pattern=r"^[\w-]+(/[\w-]+)*$")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None

    @property
    def spare_models_dir(self) -> Path:
        """Where downloads go if the models folder is read-only."""
        return self.data_dir / "models"
