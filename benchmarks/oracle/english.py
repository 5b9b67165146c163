"""Derive bisector/oracle/text/english.json.gz from the word counts in the symspellpy package.

The commonest words are a class each, and the rest are clustered by the company they keep. The table
says how much likelier than chance one class is to follow another.
"""

import gzip
import json
from importlib.resources import files
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[2] / "bisector" / "oracle" / "text" / "english.json.gz"
WORDS, OWN_CLASS, CLUSTERS, FEWEST_PAIRS = 50_000, 160, 48, 12
SUFFIXES = (("ing",), ("ed",), ("ly",), ("al", "ic", "ous", "ive", "ful", "ble"), ("s",), ("",))
# The source lists only frequent pairs, so the absence of one proves less for rarer words.
FLOORS = {"own": -4.0, "cluster": -3.0, "suffix": -1.5}
CEILING = 2.5


def rows(name):
    return [line.split() for line in (files("symspellpy") / name).read_text().splitlines()]


def clustered(contexts):
    """Spherical k-means, started from evenly spaced words so that the result is always the same."""
    points = np.sqrt(contexts / contexts.sum(1, keepdims=True))
    centres = points[:: len(points) // CLUSTERS][:CLUSTERS].copy()
    for _ in range(30):
        nearest = (points @ centres.T).argmax(1)
        for cluster in np.unique(nearest):
            centre = points[nearest == cluster].mean(0)
            centres[cluster] = centre / np.linalg.norm(centre)
    return nearest


def main():
    words = [word for word, _ in rows("frequency_dictionary_en_82_765.txt")[:WORDS]]
    rank = {word: place for place, word in enumerate(words)}
    left, right, counts = np.array(
        [
            (rank[first], rank[second], int(count))
            for first, second, count in rows("frequency_bigramdictionary_en_243_342.txt")
            if first in rank and second in rank
        ]
    ).T
    contexts = np.zeros((WORDS, 2 * OWN_CLASS), np.float32)
    contexts[left[right < OWN_CLASS], right[right < OWN_CLASS]] = counts[right < OWN_CLASS]
    contexts[right[left < OWN_CLASS], OWN_CLASS + left[left < OWN_CLASS]] = counts[left < OWN_CLASS]

    by_suffix = [next(n for n, ends in enumerate(SUFFIXES) if w.endswith(ends)) for w in words]
    classes = OWN_CLASS + CLUSTERS + np.array(by_suffix)
    well_known = (contexts > 0).sum(1) >= FEWEST_PAIRS
    well_known[:OWN_CLASS] = False
    classes[well_known] = OWN_CLASS + clustered(contexts[well_known])
    classes[:OWN_CLASS] = range(OWN_CLASS)

    size = OWN_CLASS + CLUSTERS + len(SUFFIXES)
    joint = np.full((size, size), counts.min() / 4)
    np.add.at(joint, (classes[left], classes[right]), counts)
    fit = np.log(joint * joint.sum() / np.outer(joint.sum(1), joint.sum(0)))
    floors = np.repeat(list(FLOORS.values()), (OWN_CLASS, CLUSTERS, len(SUFFIXES)))
    fit = np.clip(fit, np.maximum.outer(floors, floors), CEILING)
    table = {"words": " ".join(words), "classes": classes.tolist(), "fit": fit.round(1).tolist()}
    TARGET.write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main()
