"""Putting a trial's prompts to an HTTP server, in order and so many at a time."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from itertools import count, groupby
from typing import Any

from bisector.protocols.client import Client
from bisector.protocols.collection import Collection
from bisector.protocols.failures import Broken, Crashed
from bisector.records.errors import Cancelled
from bisector.records.sample import Prompt, PromptKind
from bisector.sandbox.process import TICK

Group = list[tuple[int, Prompt]]


class Asking:
    def __init__(self, client: Client, collection: Collection) -> None:
        self._client = client
        self._collection = collection
        self._in_flight: dict[int, str] = {}

    @property
    def in_flight(self) -> tuple[str, ...]:
        return tuple(self._in_flight.values())

    async def ask_all(self) -> None:
        numbers = count()
        groups = [
            [(next(numbers), prompt) for prompt in group] for group in self._collection.groups
        ]
        for at_once, run in groupby(groups, lambda g: g[0][1].kind is PromptKind.CONCURRENT):
            if at_once:
                for group in run:
                    await self._share([[member] for member in group], len(group))
            else:
                await self._share(list(run), self._client.probe.concurrency)
        samples = self._collection.samples()
        if samples and all(sample.refused for sample in samples):
            raise Broken(f"the server refused every request, the first with {samples[0].error}")

    async def _share(self, groups: list[Group], lanes: int) -> None:
        if self._collection.decided:
            return
        unasked = iter(groups)
        tasks = {asyncio.create_task(self._lane(unasked)) for _ in range(min(lanes, len(groups)))}
        try:
            for task in asyncio.as_completed(tasks):
                await task
                if self._collection.decided:
                    break
        except Crashed as crash:
            crash.in_flight = self.in_flight
            raise
        finally:
            await _abandon(tasks)

    async def _lane(self, unasked: Iterator[Group]) -> None:
        for group in unasked:
            for index, prompt in group:
                self._in_flight[index] = prompt.id
                sample = await self._client.ask(prompt)
                del self._in_flight[index]
                self._collection.add(index, sample)
                if self._collection.decided:
                    return


async def watched(
    work: Coroutine[Any, Any, None],
    cancel: threading.Event,
    check: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Do the work, unless it is cancelled or `check` raises first."""
    task = asyncio.create_task(work)
    try:
        while not task.done():
            if cancel.is_set():
                raise Cancelled
            await asyncio.wait([task], timeout=TICK)
            if check is not None and not task.done():
                await check()
        task.result()
    finally:
        await _abandon({task})


async def _abandon(tasks: set[asyncio.Task[None]]) -> None:
    # Again and again: a cancellation that meets a connection being made can be swallowed.
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=TICK)
    await asyncio.gather(*tasks, return_exceptions=True)
