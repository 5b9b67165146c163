"""The tar in which a job's files travel."""

import io
import lzma
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from bisector.job.files import files_used_by, job_files
from bisector.job.job import Job
from bisector.job.limits import MAX_ARCHIVE_BYTES, MAX_JOB_FILES, MIB
from bisector.job.locations import is_inside, locate
from bisector.job.problems import quoted
from bisector.job.recipes import RECIPE_FILE, built_in_recipes, find_recipe
from bisector.job.upload import BROUGHT_RECIPE, brought_prompts
from bisector.records.errors import InputError

_LIMITS = f"{MAX_ARCHIVE_BYTES // MIB} MiB or {MAX_JOB_FILES:,} files"
_TOO_BIG = f"the job's files are over the limit of {_LIMITS}"
_ON_WORKER = "Keep large files on the workers, as artifacts with on_worker = true."


def pack(job: Job) -> bytes:
    """The same files give the same bytes. A link is sent as the file that it leads to."""
    sources = {file: job.folder / file for file in job_files(job)} | _brought(job)
    sizes = {file: path.stat().st_size for file, path in sources.items()}
    if sum(sizes.values()) > MAX_ARCHIVE_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"{job.file_name}: {_TOO_BIG}; {largest} has {sizes[largest] // MIB} MiB. {_ON_WORKER}"
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file, size in sizes.items():
            path = sources[file]
            member = tarfile.TarInfo(file.as_posix())
            member.size, member.mode = size, _mode(path.stat().st_mode)
            try:
                with path.open("rb") as content:
                    tar.addfile(member, content)
            except OSError as error:
                raise InputError(f"{job.file_name}: cannot send {file}: {error}.") from None
    return buffer.getvalue()


def _brought(job: Job) -> dict[Path, Path]:
    """What the service must read, although it lies outside the job's folder."""
    brought = {}
    prompts = str(job.probe.get("prompts", "")).strip()
    if not is_inside(prompts):
        brought[Path(brought_prompts(prompts))] = locate(job, prompts)
    if job.recipe and job.recipe not in built_in_recipes() and not is_inside(job.recipe):
        recipe = find_recipe(job.recipe, job.folder)
        used = {file for each in job.commands.values() for file in files_used_by(job, each)}
        for file in sorted(used):
            if file.is_relative_to(recipe.parent):
                brought[Path(BROUGHT_RECIPE, file.relative_to(recipe.parent))] = file
        brought[Path(BROUGHT_RECIPE, RECIPE_FILE)] = recipe
    return brought


def unpack(data: bytes, folder: Path) -> None:
    """Takes only plain files and folders, and writes nothing unless all of them are acceptable."""
    folder.mkdir(parents=True, exist_ok=True)
    if not data:
        return
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for member in _accepted(tar):
                _write(tar, member, folder)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, KeyError, RecursionError):
        raise InputError("files: needs a tar archive, found other or damaged data.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"files: cannot be unpacked: {error}.") from None


def _accepted(tar: tarfile.TarFile) -> list[tarfile.TarInfo]:
    members: list[tarfile.TarInfo] = []
    size = 0
    for member in tar:
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"files: {quoted(member.name)} lies outside the job's folder.")
        if not (member.isfile() or member.isdir()):
            raise InputError(
                f"files: {quoted(member.name)} is a link or a device. "
                "Pack plain files, as `tar --dereference --hard-dereference` does."
            )
        members.append(member)
        size += abs(member.size)
        if size > MAX_ARCHIVE_BYTES or len(members) > MAX_JOB_FILES:
            raise InputError(f"files: {_TOO_BIG}. {_ON_WORKER}")
    return members


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = folder / member.name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"files: {quoted(member.name)} lies outside the job's folder.")
    content = tar.extractfile(member)
    (path.parent if content else path).mkdir(parents=True, exist_ok=True)
    if content:
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(_mode(member.mode))


def _mode(mode: int) -> int:
    return 0o755 if mode & 0o100 else 0o644
