"""The service's settings. Each comes from the environment variable KCNRC_<NAME>."""

from pathlib import Path

from pydantic import FilePath, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KCNRC_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("data")
    models_dir: Path = Path("models")
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    offline: bool = False
    statistics_file: FilePath | None = None

    @property
    def spare_models_dir(self) -> Path:
        """Where downloads go if the models folder is read-only."""
        return self.data_dir / "models"
