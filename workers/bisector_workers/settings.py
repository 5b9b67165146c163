"""The `BISECTOR_` variables that only the service reads."""

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bisector.records.errors import InputError
from bisector.runner.executor import HEARTBEAT_SECONDS, LEASE_SECONDS


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BISECTOR_", env_ignore_empty=True, frozen=True)

    lease_seconds: float = Field(default=LEASE_SECONDS, ge=4 * HEARTBEAT_SECONDS)
    serve_slots: int = Field(default=4, ge=1)
    """With no broker: how many actions `bisector serve` does at once, over all jobs."""
    slots_per_job: int | None = Field(default=None, ge=1)
    """The most for one job. With no broker the default is 1, as for `bisector run`."""


def service_settings() -> ServiceSettings:
    try:
        return ServiceSettings()
    except ValidationError as error:
        problem = error.errors()[0]
        name = f"BISECTOR_{problem['loc'][0]}".upper()
        raise InputError(f'{name}: found "{problem["input"]}". {problem["msg"]}.') from None
