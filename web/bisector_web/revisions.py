"""What someone chooses for one suspect of a template or of a stored job."""

from bisector.records.record import Record


class Revisions(Record):
    suspect: str
    good: str | None = None
    bad: str | None = None
    pin: str | None = None

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(text for text in (self.good, self.bad, self.pin) if text is not None)

    def __str__(self) -> str:
        return f"{self.suspect}={'..'.join(self.named)}"
