"""Every symptom, the most telling first: where several come together, the first names them."""

from bisector.oracle.symptoms import (
    accuracy,
    crash,
    decline,
    drift,
    encoding,
    exit_code,
    gibberish,
    leakage,
    non_finite,
    repetition,
    runaway,
    score,
    truncation,
)

DETECTORS = {
    detector.symptom: detector
    for detector in (
        exit_code.DETECTOR,
        gibberish.DETECTOR,
        non_finite.DETECTOR,
        encoding.DETECTOR,
        leakage.DETECTOR,
        crash.DETECTOR,
        decline.DETECTOR,
        repetition.DETECTOR,
        truncation.DETECTOR,
        runaway.DETECTOR,
        score.DETECTOR,
        accuracy.DETECTOR,
        drift.DETECTOR,
    )
}
