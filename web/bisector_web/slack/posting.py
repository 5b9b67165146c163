"""Telling Slack how its jobs go. What is owed is read from the database, so none of it is lost."""

import logging
import time
from http import HTTPStatus

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from bisector.report.stored import load_subject
from bisector.store.rows import StoredJob
from bisector.store.slack import SlackRequest, SlackRequests
from bisector.store.store import Store
from bisector_web.slack.messages import job_message, verdict_message

log = logging.getLogger(__name__)

CALL_SECONDS = 10
# Slack allows about one post a second in a channel, and 50 updates a minute in a workspace.
ROUND_SECONDS = 0.5
SECONDS_PER_UPDATE = 1.5
LONGEST_WAIT_SECONDS = 30
# Three days of tries, which outlasts a weekend in which the bot was not in the channel.
MOST_FAILURES = 3 * 24 * 3600 // LONGEST_WAIT_SECONDS


class Poster:
    def __init__(self, store: Store, client: WebClient, site: str | None) -> None:
        self._store = store
        self._requests = SlackRequests(store.database)
        self._client = client
        self._site = site
        self._quiet_until = 0.0
        self._updated: dict[str, float] = {}

    def post_to_slack(self) -> None:
        """Make at most one call for each request that has news."""
        due = self._requests.due()
        for request in due:
            if time.monotonic() < self._quiet_until:
                return
            try:
                self._tell(request, SECONDS_PER_UPDATE * len(due))
            except Exception as error:
                self._try_later(request, error)
                # Slack may be hanging, so the others wait for the next round.
                return

    def _tell(self, request: SlackRequest, pause: float) -> None:
        job = self._store.jobs.get(request.job_id) if request.admitted else None
        ended = job.state.ended if job else request.refusal is not None
        text = job_message(request, job, self._site)
        rested = time.monotonic() - self._updated.get(request.job_id, -pause) >= pause
        news = request.ts is None or ended or (rested and text != request.shown)
        if not news or not self._requests.claim(request, CALL_SECONDS + 1):
            return
        if text != request.shown:
            self._show(request, text)
        else:
            self._conclude(request, job)

    def _show(self, request: SlackRequest, text: str) -> None:
        ts = request.ts
        if ts is None:
            ts = self._post(request, text)
        else:
            try:
                # Unlike a post, an update looks for @names in the text unless told not to.
                self._client.chat_update(channel=request.channel, ts=ts, text=text, parse="none")
            except SlackApiError as error:
                if error.response.get("error") == "message_not_found":
                    ts = self._post(request, text)
                elif error.response.get("error") != "edit_window_closed":
                    raise
        self._updated[request.job_id] = time.monotonic()
        self._requests.mark_shown(request.job_id, ts, text)

    def _conclude(self, request: SlackRequest, job: StoredJob | None) -> None:
        if job:
            subject = load_subject(self._store, job.id)
            self._post(request, verdict_message(request, subject, self._site), request.ts)
        self._close(request)

    def _post(self, request: SlackRequest, text: str, thread: str | None = None) -> str:
        answer = self._client.chat_postMessage(
            channel=request.channel,
            text=text,
            thread_ts=thread,
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        return str(answer.get("ts", ""))

    def _try_later(self, request: SlackRequest, error: Exception) -> None:
        cause, wait = str(error), min(2 ** min(request.failures, 10), LONGEST_WAIT_SECONDS)
        if isinstance(error, SlackApiError):
            response = error.response
            cause = str(response.get("error"))
            if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                headers = {name.lower(): value for name, value in response.headers.items()}
                asked = str(headers.get("retry-after"))
                wait = int(asked) if asked.isdecimal() else LONGEST_WAIT_SECONDS
                self._quiet_until = time.monotonic() + wait
        if request.failures >= MOST_FAILURES:
            log.warning("job %s: giving up on Slack: %s", request.job_id, cause)
            self._close(request)
            return
        if not request.failures:
            log.warning("job %s: not posted to Slack, will try again: %s", request.job_id, cause)
        self._requests.postpone(request.job_id, wait)

    def _close(self, request: SlackRequest) -> None:
        self._updated.pop(request.job_id, None)
        self._requests.close(request.job_id)
