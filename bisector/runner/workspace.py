"""A stored job's files on this machine."""

import shutil

from filelock import FileLock

from bisector.build.cache import release
from bisector.job.archive import unpack
from bisector.job.job import Job
from bisector.settings import Settings
from bisector.store.store import Store

WORKSPACE = "workspace"


def job_here(settings: Settings, store: Store, job_id: str) -> Job:
    """The job, with a folder on this machine that holds the files that were sent with it."""
    job = store.jobs.job(job_id)
    folder = settings.job_folder(job_id) / WORKSPACE
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            files = store.jobs.files(job_id)
            if files is None:
                return job
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            unpack(files, partial)
            partial.rename(folder)
    return job.model_copy(update={"folder": folder})


def release_job(settings: Settings, job_id: str) -> None:
    """Let go of what an ended job held on this machine."""
    release(settings, job_id)
    shutil.rmtree(settings.job_folder(job_id) / WORKSPACE, ignore_errors=True)
