"""Laying a job file over its recipe."""

import copy
import os
import re
from pathlib import Path

from bisector.job.models import AUTO
from bisector.job.reading import Document
from bisector.job.recipes import Recipe
from bisector.job.values import as_text

_ENDS = ("good", "bad")
# Ways to choose a version, or a container, of which a table can have only one.
_RIVALS = (
    (_ENDS, ("pin",), ("pinned_by",), ("versions",)),
    (("image",), ("dockerfile",)),
)
_ADDED_UP = (("files",), ("oracle", "signatures"))
_RELEASE_KEYS = ("pypi", "index", "find_links", "prereleases", "tag")
# The dot tells a release from a hash that happens to be all digits.
_RELEASE = re.compile(r"\d+\.\d\S*")


def merged(recipe: Recipe, job: Document, folder: Path) -> Document:
    keys = copy.deepcopy(recipe.keys)
    _rebase_paths(keys, recipe.file.parent, folder)
    document = _overlaid(keys, job, ())
    for name, component in _tables(document, "components").items():
        own = _tables(job, "components").get(name, {})
        if "pypi" not in own and {"pypi", "repo"} <= component.keys():
            choose_releases_or_commits(component)
    return document


def _overlaid(under: Document, over: Document, place: tuple[str, ...]) -> Document:
    result = dict(under)
    is_suspect = len(place) == 2 and place[0] in ("components", "settings", "artifacts")
    if is_suspect or place == ("sandbox",):
        for key in _displaced(over):
            result.pop(key, None)
    for key, value in over.items():
        below, here = result.get(key), (*place, key)
        if _is_table(below) and _is_table(value) and here != ("serve", "body"):
            result[key] = _overlaid(result[key], value, here)
        elif here in _ADDED_UP and isinstance(below, list):
            result[key] = [*below, *(value if isinstance(value, list) else [value])]
        else:
            result[key] = value
    return result


def _displaced(over: Document) -> list[str]:
    return [
        key
        for rivals in _RIVALS
        if any(key in over for way in rivals for key in way)
        for way in rivals
        if over.keys().isdisjoint(way)
        for key in way
    ]


def choose_releases_or_commits(component: Document) -> None:
    """Release numbers mean releases. Any other revision means commits, from end to end."""
    versions = {
        key: as_text(component[key]).strip()
        for key in (*_ENDS, "pin")
        if component.get(key, AUTO) != AUTO
    }
    releases = {key: version for key, version in versions.items() if _RELEASE.fullmatch(version)}
    if releases != versions:
        tag = str(component.get("tag", "v{version}"))
        component.update({key: tag.replace("{version}", each) for key, each in releases.items()})
        for key in _RELEASE_KEYS:
            component.pop(key, None)


def _rebase_paths(keys: Document, recipe_folder: Path, job_folder: Path) -> None:
    """A relative path to something beside the recipe must still lead there from the job."""
    places = [(keys.get("probe"), "prompts"), (keys.get("sandbox"), "dockerfile")]
    places += [(component, "repo") for component in _tables(keys, "components").values()]
    places += [
        (each, key) for each in _tables(keys, "artifacts").values() for key in (*_ENDS, "pin")
    ]
    for table, key in places:
        written = table.get(key) if isinstance(table, dict) else None
        if table and isinstance(written, str) and os.path.lexists(recipe_folder / written):
            path = Path(os.path.normpath(recipe_folder / written))
            inside = path.is_relative_to(job_folder)
            table[key] = str(path.relative_to(job_folder) if inside else path)


def _is_table(value: object) -> bool:
    return isinstance(value, dict) and value.keys() != {"setting"}


def _tables(document: Document, key: str) -> dict[str, Document]:
    """The named tables under a key. What has another shape is refused later, with a message."""
    tables = document.get(key)
    if not isinstance(tables, dict):
        return {}
    return {name: table for name, table in tables.items() if isinstance(table, dict)}
