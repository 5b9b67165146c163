"""When a `bisector run` is the same as an earlier one."""

import hashlib
import socket

from bisector.job.files import job_files
from bisector.job.job import Job
from bisector.settings import Settings

# Larger files are weights, which take minutes to read; their size and time stand for them.
READ_LIMIT = 64 * 1024 * 1024


def fingerprint(settings: Settings, job: Job, source: str) -> str:
    """Covers the job's path, text, recipe and files, and where it runs."""
    parts: list[object] = [str(settings.home), source, job.model_dump()]
    if not settings.database_url.startswith("sqlite"):
        # Only a lock in the home keeps two runs apart, and machines may share a database.
        parts.append(socket.gethostname())
    for name in sorted(job_files(job)):
        path = job.folder / name
        status = path.stat()
        if path.is_file() and status.st_size <= READ_LIMIT:
            parts.append((str(name), hashlib.sha256(path.read_bytes()).hexdigest()))
        else:
            parts.append((str(name), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
