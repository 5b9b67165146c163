"""The answer that Slack needs within 3 s. Nothing here clones, builds or calls Slack."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from bisector.records.errors import InputError
from bisector.store.database import StoreUnavailable
from bisector.store.rows import StoredJob
from bisector.store.slack import SlackRequest, SlackRequests
from bisector.store.store import Store
from bisector_web.slack.admission import chosen_job
from bisector_web.slack.command import (
    USAGE,
    Cancel,
    Help,
    ListTemplates,
    Start,
    Status,
    parse_command,
)
from bisector_web.slack.markup import code, plain
from bisector_web.slack.messages import fitted, standing
from bisector_web.slack.settings import SlackSettings
from bisector_web.templates import Templates

log = logging.getLogger(__name__)

MOST_LISTED = 10
HELP = f"""\
`{USAGE}` finds the change that made a model's output go bad.
`/bisect list` shows the templates and their suspects.
`/bisect status [ID]` shows this channel's jobs, or one job.
`/bisect cancel ID` ends a job, which still reports what it has narrowed down.
GOOD, BAD and PIN are branches, tags, merged commits or releases. A suspect that you leave out \
stays as the template has it."""


class Delivery(BaseModel):
    """The fields of a slash command that matter here."""

    channel_id: str = ""
    user_id: str = ""
    text: str = ""
    trigger_id: str = ""
    response_url: str = ""

    @property
    def key(self) -> str:
        """The last two fields are new each time that someone sends a command."""
        return hashlib.sha256(json.dumps(self.model_dump()).encode()).hexdigest()


@dataclass(frozen=True)
class Answers:
    slack: SlackSettings
    store: Store
    requests: SlackRequests
    templates: Templates
    on_request: Callable[[], None]

    def to(self, delivery: Delivery) -> str:
        if not self.slack.allows(delivery.channel_id, delivery.user_id):
            return "You may not use /bisect in this channel. Ask whoever runs bisector."
        try:
            match parse_command(delivery.text):
                case Help():
                    return HELP
                case ListTemplates():
                    return fitted(list(self._templates())) or "The service has no templates."
                case Status(job_id):
                    return self._status(job_id) if job_id else self._latest(delivery.channel_id)
                case Cancel(job_id):
                    return self._cancel(job_id)
                case Start() as start:
                    return self._start(start, delivery)
        except InputError as error:
            return f"{plain(str(error), 2000)}\n`/bisect help` and `/bisect list` say more."
        except StoreUnavailable as error:
            log.warning("%s", error)
            return "The service cannot use its database just now. Try again in a minute."

    def _start(self, start: Start, delivery: Delivery) -> str:
        job = chosen_job(self.templates, start)
        request = self.requests.add(
            delivery.key, delivery.channel_id, delivery.user_id, delivery.text
        )
        self.on_request()
        follows = "Its progress follows here; if it does not, invite the bot to this channel."
        return (
            f"Job {code(request.job_id)} starts once its revisions are checked: {plain(job.name)}\n"
            + (follows if self.slack.bot_token else f"`/bisect status {request.job_id}` shows it.")
        )

    def _templates(self) -> Iterator[str]:
        for name in self.templates.names():
            try:
                job = self.templates.load(name)
            except InputError as error:
                yield f"{code(name)} cannot be used: {plain(str(error), 200)}"
                continue
            choices = {suspect: list(each.values) for suspect, each in job.settings.items()}
            choices |= {suspect: list(each.paths) for suspect, each in job.artifacts.items()}
            suspects = [code(suspect) for suspect in job.components] + [
                f"{code(suspect)} ({plain(', '.join(values), 200)})"
                for suspect, values in choices.items()
            ]
            yield f"{code(name)} {plain(job.name, 200)}. Suspects: {', '.join(suspects)}"

    def _status(self, job_id: str) -> str:
        request, job = self._find(job_id)
        name = f" ({plain(job.name, 100)})" if job else ""
        return f"Job {code(job_id)}{name} {standing(request, job)}"

    def _latest(self, channel: str) -> str:
        latest = self.requests.latest(channel, MOST_LISTED)
        lines = [self._status(request.job_id) for request in latest]
        return fitted(lines) or "No job has been started in this channel."

    def _cancel(self, job_id: str) -> str:
        self._find(job_id)
        # Whoever runs the job sees the request and ends it, which can take longer than 3 s.
        if self.requests.refuse(job_id, "It was cancelled.") or (
            self._find(job_id)[1] and self.store.jobs.request_cancel(job_id)
        ):
            return f"Job {code(job_id)} is cancelled."
        return f"It had ended already. {self._status(job_id)}"

    def _find(self, job_id: str) -> tuple[SlackRequest | None, StoredJob | None]:
        request = self.requests.get(job_id)
        return request, None if request and not request.admitted else self.store.jobs.get(job_id)
