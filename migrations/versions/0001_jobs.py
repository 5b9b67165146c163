"""Jobs, their facts, actions and logs, and the workers."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _job_id() -> sa.Column[str]:
    return sa.Column(
        "job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
    )


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("local", sa.Boolean, nullable=False),
        sa.Column("asked_by", sa.Text, nullable=False),
        sa.Column("template", sa.Text),
        sa.Column("fingerprint", sa.Text, index=True),
        sa.Column("created", sa.Double, nullable=False, index=True),
        sa.Column("started", sa.Double),
        sa.Column("finished", sa.Double),
        sa.Column("seen", sa.Double),
        sa.Column("cancel_requested", sa.Boolean, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("undecided", sa.Boolean, nullable=False),
        sa.Column("verdict", sa.Text),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("bad_input", sa.Boolean, nullable=False),
        sa.Column("search_text", sa.Text, nullable=False),
        sa.Column("progress", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "job_contents",
        _job_id(),
        sa.Column("job", sa.LargeBinary, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("files", sa.LargeBinary),
    )
    op.create_table("results", _job_id(), sa.Column("result", sa.LargeBinary, nullable=False))
    op.create_table(
        "facts",
        _job_id(),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("action_id", sa.Text, nullable=False),
        sa.Column("samples", sa.Integer, nullable=False),
        sa.Column("outline", sa.LargeBinary, nullable=False),
        sa.Column("fact", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("job_id", "action_id", name="one_fact_per_action"),
    )
    op.create_table(
        "actions",
        _job_id(),
        sa.Column("action_id", sa.Text, primary_key=True),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("queue", sa.Text),
        sa.Column("addressee", sa.Text),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("sent", sa.Double, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("started", sa.Double),
        sa.Column("token", sa.Text),
        sa.Column("expires", sa.Double),
        sa.Column("action", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "log_chunks",
        _job_id(),
        sa.Column("action_id", sa.Text, primary_key=True),
        sa.Column("stop", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("written", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("queues", sa.JSON, nullable=False),
        sa.Column("slots", sa.Integer, nullable=False),
        sa.Column("build_root", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("seen", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
