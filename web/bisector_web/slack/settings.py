"""The `BISECTOR_SLACK_` environment variables."""

from typing import Annotated

from pydantic import SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class SlackSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BISECTOR_SLACK_", env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    signing_secret: SecretStr | None = None
    """Turns on `POST /slack/events`."""
    app_token: SecretStr | None = None
    """Turns on Socket Mode."""
    bot_token: SecretStr | None = None
    api_url: str = "https://slack.com/api/"
    channels: Annotated[frozenset[str], NoDecode] = frozenset()
    """The ids of the channels in which the command works; none means all."""
    users: Annotated[frozenset[str], NoDecode] = frozenset()

    @field_validator("channels", "users", mode="before")
    @classmethod
    def _split(cls, ids: object) -> object:
        return ids.replace(",", " ").split() if isinstance(ids, str) else ids

    def allows(self, channel: str, user: str) -> bool:
        return (not self.channels or channel in self.channels) and (
            not self.users or user in self.users
        )
