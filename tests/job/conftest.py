import pytest

from bisector.job.loading import load_job

ENGINE = '[components.engine]\nrepo = "../engine"\ngood = "v1"\nbad = "main"\n'
SERVE = '[serve]\ncommand = "serve"\nprotocol = "openai-chat"\n'


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "a job é"
    path.mkdir()
    return path


@pytest.fixture
def write(folder):
    def write_files(files):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write_files


@pytest.fixture
def load(folder, write):
    """Loads a job, in which ENGINE and SERVE stand for ordinary tables."""

    def load_text(text, files=None, **options):
        write({"job.toml": text.replace("ENGINE\n", ENGINE).replace("SERVE\n", SERVE)})
        write(files or {})
        return load_job(folder / "job.toml", **options)

    return load_text
