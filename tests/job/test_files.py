import io
import json
import tarfile

import pytest

from bisector.job import archive
from bisector.job.archive import pack, unpack
from bisector.job.files import files_used_by, job_files
from bisector.job.loading import parse_job
from bisector.job.variables import job_variables
from bisector.records.errors import InputError

BESIDE = {
    "build.sh": '#!/bin/sh\n# not data.txt\n. "$(dirname "$0")/lib/flags.sh"\n',
    "lib/flags.sh": 'cat "${BISECT_JOB_DIR}/flags.txt"',
    "flags.txt": "",
    "export.py": 'import shapes\nfrom pkg.inner import x\nopen(Path(__file__).parent / "data.txt")',
    "count.py": 'path = os.path.join(os.environ["BISECT_JOB_DIR"], "count")\nopen(path, "a")',
    "recount.py": 'n = Path(__file__).parent / "count"\nn.write_text(n.read_text() + "x")',
    "convert.py": '(out / "data.txt").write_text(Path("data.txt").read_text())',
    "shapes.py": "SIDES = 3",
    "pkg/__init__.py": "",
    "pkg/inner.py": "",
    "data.txt": "",
    "with space.txt": "",
    "patches/1.patch": "",
    "patches/old.log": "",
    "count": "",
    "builds.log": "",
    "report.html": "",
    "engine/.git/HEAD": "",
    "engine/main.c": "",
}
SCRIPT = ["build.sh", "flags.txt", "lib/flags.sh"]
EXPORT = ["data.txt", "export.py", "pkg/__init__.py", "pkg/inner.py", "shapes.py"]


def used(job, command):
    return [str(file.relative_to(job.folder)) for file in files_used_by(job, command)]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ('"$BISECT_JOB_DIR/build.sh" "$BISECT_OUT"', SCRIPT),
        ('bash "${BISECT_JOB_DIR}"/build.sh', SCRIPT),
        ("./build.sh", SCRIPT),
        ("python export.py", EXPORT),
        ("python -m export", EXPORT),
        ("tool --input=data.txt <flags.txt", ["data.txt", "flags.txt"]),
        ('tool "with space.txt"', ["with space.txt"]),
        ("tool with\\ space.txt", ["with space.txt"]),
        ('cp -r "$BISECT_JOB_DIR/patches" .', ["patches/1.patch"]),
        ('git apply "$BISECT_JOB_DIR"/patches/*.patch', ["patches/1.patch"]),
        ('cat "$BISECT_JOB_DIR/patches/$BISECT_WHICH.patch"', ["patches/1.patch"]),
        ('tool "$BISECT_PARAM_INPUT"', ["data.txt"]),
        ('sed s/a/b/ data.txt > "$BISECT_OUT/data.txt"', ["data.txt"]),
        ('cat "$BISECT_ENGINE/data.txt"', []),
        ('ls "$BISECT_JOB_DIR" . *', []),
        ('cat job.toml; ls "$BISECT_JOB_DIR/engine"', []),
        ('echo x >> "$BISECT_JOB_DIR/count"; wc -l "$BISECT_JOB_DIR/count"', []),
        ('N="$BISECT_JOB_DIR/count"; echo x >>"$N"', []),
        ("echo x | tee -a count; test -e count", []),
        ("tool --log builds.log", []),
        ("python count.py", ["count.py"]),
        ("python recount.py", ["recount.py"]),
        ("python convert.py", ["convert.py", "data.txt"]),
        ('echo x >> "$BISECT_PARAM_INPUT"', []),
    ],
)
def test_a_key_holds_what_a_command_reads_and_not_what_it_writes(load, command, files):
    step = f"[steps.a]\nrun = {json.dumps(command)}"
    job = load(f'params.input = "data.txt"\nENGINE\nSERVE\n{step}', BESIDE)
    assert used(job, command) == files


def test_an_absolute_path_into_the_folder_counts(load, folder):
    job = load(f"params.flags = '{folder}/flags.txt'\nENGINE\nSERVE\n", BESIDE)
    assert used(job, f"cat '{folder}/data.txt' $BISECT_PARAM_FLAGS") == ["data.txt", "flags.txt"]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("./build.sh", []),
        ("""python -c 'open(Path(environ["BISECT_JOB_DIR"], "data.txt"))'""", ["data.txt"]),
        ('cd "$BISECT_JOB_DIR" && ./build.sh', SCRIPT),
        ('cp "$BISECT_JOB_DIR/data.txt" .; echo x >> data.txt', ["data.txt"]),
    ],
)
def test_in_a_build_a_bare_name_is_in_the_checkout(load, command, files):
    job = load(f"ENGINE\nbuild = {json.dumps(command)}\nSERVE\n", BESIDE)
    assert used(job, command) == files


def test_a_file_that_one_command_writes_is_no_input_of_another(load):
    job = load("ENGINE\nSERVE\nreset = 'echo x >> count'", BESIDE)
    assert used(job, "wc count") == []


def test_a_wide_glob_leaves_out_repositories_logs_reports_and_the_job_itself(load):
    job = load('files = ["**", "builds.log"]\nENGINE\nSERVE\n', BESIDE)
    left_out = {"engine/.git/HEAD", "engine/main.c", "patches/old.log", "report.html"}
    assert set(used(job, "true")) == BESIDE.keys() - left_out


SENT = """
artifacts.small = { good = "patches", bad = "data.txt" }
artifacts.big = { pin = "flags.txt", on_worker = true }
settings.config = { good = "with space.txt", bad = "none" }
probe.prompts = "shapes.py"
serve = { command = "./build.sh", protocol = "command" }
components.engine = { repo = "engine", pin = "main" }
"""


def test_a_sent_job_has_the_same_files_and_loads_on_the_service(load, folder, tmp_path):
    job = load(SENT, BESIDE)
    (folder / "build.sh").chmod(0o700)
    assert list(map(str, job_files(job))) == [
        *("build.sh", "data.txt", "lib/flags.sh", "patches/1.patch", "patches/old.log"),
        *("shapes.py", "with space.txt"),
    ]
    unpack(pack(job), tmp_path / "copy")
    there = parse_job(SENT, tmp_path / "copy", origin=folder, uploaded=True)
    assert pack(there) == pack(job)
    assert (tmp_path / "copy/build.sh").stat().st_mode & 0o100


def test_prompts_and_a_recipe_from_outside_the_folder_travel_too(load, tmp_path):
    text = 'recipe = "../team"\nprobe.prompts = "../p.txt"\nsettings.a.versions = [1, 2]'
    recipe = "serve = { command = '$BISECT_RECIPE_DIR/run.sh', protocol = 'command' }"
    job = load(text, {"../p.txt": "Hi", "../team/recipe.toml": recipe, "../team/run.sh": "run"})
    unpack(pack(job), tmp_path / "far/copy")
    there = parse_job(text, tmp_path / "far/copy", uploaded=True)
    assert there.prompts == job.prompts
    assert (
        there.folder / job_variables(there)["BISECT_RECIPE_DIR"] / "run.sh"
    ).read_text() == "run"


def test_the_service_reads_nothing_outside_the_upload(folder, write, tmp_path):
    write({"../p.txt": "Not sent"})
    text = "serve = { command = 'x', protocol = 'command' }\nsettings.a.versions = [1, 2]\n"
    with pytest.raises(InputError, match=r"probe\.prompts: no such file"):
        parse_job(f"{text}probe.prompts = '{tmp_path}/p.txt'", folder, uploaded=True)
    with pytest.raises(InputError, match="was not sent"):
        parse_job(text + "components.b = { repo = '../r', pin = 'a' }", folder, uploaded=True)


def tar_of(name, kind=tarfile.REGTYPE, size=0):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("fine.txt"))
        member = tarfile.TarInfo(name)
        member.type, member.size, member.linkname = kind, size, "fine.txt"
        tar.addfile(member, io.BytesIO(bytes(size)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (tar_of("../up.txt"), "outside"),
        (tar_of("link", tarfile.SYMTYPE), "is a link"),
        (tar_of("link", tarfile.LNKTYPE), "is a link"),
        (tar_of("big", size=2000), "over the limit"),
        (b"PK not a tar", "needs a tar"),
    ],
    ids=["up", "symlink", "hard link", "big", "zip"],
)
def test_an_unacceptable_archive_writes_nothing(data, words, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 1000)
    with pytest.raises(InputError, match=words):
        unpack(data, tmp_path / "in")
    assert list(tmp_path.rglob("*")) == [tmp_path / "in"]


def test_a_file_too_big_to_send_is_named(load, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 1000)
    job = load('ENGINE\nSERVE\n[artifacts.a]\npin = "w.bin"', {"w.bin": bytes(2000)})
    with pytest.raises(InputError, match=r"w\.bin .* on_worker"):
        pack(job)
