"""Why a finding can be believed, and what it does not claim, in sentences."""

from bisector.records.finding import Finding, Proof
from bisector.report import wording


def confidence(finding: Finding) -> str:
    among = " that it is one of the candidates" if finding.culprit is None else ""
    verified = "verified" if finding.verified else "not verified"
    return f"{wording.confidence(finding.confidence).capitalize()}{among}, {verified}."


def proofs(finding: Finding, *, find_fix: bool) -> tuple[str, ...]:
    evidence, symptom = finding.evidence, finding.symptom
    before, after = evidence.good_tally, evidence.bad_tally
    if find_fix:
        before, after = after, before
    here = "with this change" if finding.culprit is not None else "at the last candidate"
    there = "just before" if finding.culprit is not None else "before the first"
    rates = ""
    if before.total and after.total:
        rates = (
            f": {symptom} in {wording.observed(after, symptom)} {here}, "
            f"and in {wording.observed(before, symptom)} {there}"
        )
    sentences = {
        Proof.FRESH_PROMPTS: f"Checked on prompts that the search had not used{rates}.",
        Proof.FRESH_START: f"Checked again on fresh starts{rates}.",
        Proof.REVERT: "Reverting it at the newer end brings the symptom back."
        if find_fix
        else "Reverting it at the bad end takes the symptom away.",
    }
    told = [sentences[proof] for proof in finding.verified_by]
    if not told and rates:
        return (f"Measured{rates}.",)
    return tuple(told)


def caveats(finding: Finding) -> tuple[str, ...]:
    evidence = finding.evidence
    sentences = []
    if finding.only_with:
        others = wording.listing(finding.only_with)
        rest = "is at its" if len(finding.only_with) == 1 else "are at their"
        sentences.append(f"Shows only when {others} {rest} bad version too.")
    if evidence.also:
        sentences.append(f"Comes and goes together with {wording.listing(evidence.also)}.")
    if evidence.share is not None:
        share = wording.percent(evidence.share)
        sentences.append(f"Explains {share} of the difference in score between the two ends.")
    return tuple(sentences)
