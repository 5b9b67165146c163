import random

import pytest

from bisector.oracle.grouping import groups
from bisector.oracle.judging import judge, tally
from bisector.records.sample import Prompt, PromptKind, Replies, Sample
from tests.oracle.toys import (
    SENTENCES,
    ask,
    canned,
    compared,
    confirm,
    knowing,
    numbered,
    symptoms,
)

LOOP = "and so on " * 20


def shuffled(text):
    words = text.split()
    random.Random(text).shuffle(words)
    return " ".join(words)


def at_limit(text):
    return {"text": text, "finish_reason": "length"}


def rambling(prompt):
    return " ".join(canned(prompt, salt) for salt in "abc")[:-9]


FAULTS = {
    "exclamation marks": ("gibberish", lambda p, text: at_limit("!" * 64)),
    "one word, then junk": ("gibberish", lambda p, text: at_limit(text.split()[0] + "://" * 30)),
    "shuffled words": ("gibberish", lambda p, text: shuffled(text + " " + p.id[-1])),
    "a loop": ("repetition", lambda p, text: at_limit(text[:12] + " " + LOOP)),
    "each word thrice": ("repetition", lambda p, t: " ".join(f"{w} {w} {w}" for w in t.split())),
    "markers": ("encoding", lambda p, text: text.replace(" ", "Ġ")),
    "lost spaces": ("encoding", lambda p, text: text.replace(" ", "")),
    "empty": ("truncation", lambda p, text: ""),
    "cut in half": ("truncation", lambda p, text: text[: len(text) // 2]),
    "cut, and blamed on the limit": ("truncation", lambda p, text: at_limit(text[:9])),
    "no stop": ("runaway", lambda p, text: at_limit(f"{text} {rambling(p)}")),
    "errors": ("crash", lambda p, text: {"error": "500"}),
}


@pytest.mark.parametrize("server", [canned, knowing])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_for_its_most_telling_symptom(fault, server):
    name, spoil = FAULTS[fault]
    comparison = confirm(lambda: server, lambda: lambda p: spoil(p, server(p)))
    assert symptoms(comparison)[0] == name


@pytest.mark.parametrize(
    "changed",
    [
        lambda p: canned(p, "other"),
        lambda p: "Sure! " + canned(p),
        lambda p: canned(p).rstrip("."),
        lambda p: canned(p).lower(),
        lambda p: canned(p).replace(" ", "  ") + "\n",
        lambda p: f"**{canned(p)}** 🙂",
        lambda p: SENTENCES[0],
        lambda p: "Yes",
    ],
)
def test_changed_wording_is_no_symptom(changed):
    comparison = confirm(lambda: canned, lambda: changed)
    assert symptoms(comparison) == []
    assert comparison.unhealthy == ()
    assert 0.01 < comparison.detectable < 0.1


def test_wrong_answers_in_sound_sentences_are_accuracy():
    assert symptoms(confirm(lambda: knowing, lambda: canned)) == ["accuracy"]


def test_junk_counts_as_wrong_when_the_job_asks_only_about_accuracy():
    ends = lambda: knowing, lambda: lambda p: "!!!!!!!!"
    assert symptoms(confirm(*ends)) == ["gibberish"]
    assert symptoms(confirm(*ends, symptoms=["accuracy"])) == ["accuracy"]


def test_no_stop_is_seen_where_the_protocol_gives_no_finish_reason():
    def server(reply):
        return lambda: lambda p: {"text": reply(p), "finish_reason": None}

    assert symptoms(confirm(server(canned), server(rambling)))[0] == "runaway"


@pytest.mark.parametrize("kind", ["long-input", "concurrent", "long-output", "shared-prefix"])
def test_a_fault_in_one_kind_of_prompt_is_found_through_the_noise_of_the_others(kind):
    def server(salt, faulty):
        def reply(p):
            loops = faulty if p.kind == kind else random.Random(salt + p.text).random() < 0.15
            return LOOP if loops else canned(p)

        return lambda: reply

    (separation,) = confirm(server("good", False), server("bad", True)).separations
    assert separation.criterion.symptom == "repetition"
    assert sum(prompt.kind == kind for prompt in separation.prompts) >= 12


def test_damage_only_outside_ascii_is_found():
    def lossy(p):
        return p.text[-40:].encode("ascii", "replace").decode()

    assert symptoms(confirm(lambda: lambda p: p.text[-40:], lambda: lossy))[0] == "encoding"


def test_false_alarms_stay_within_alpha_although_many_limits_are_tried():
    kinds = [LOOP, "!" * 30, "", "It is so. " * 5, "aĠb", "It is in the", *SENTENCES]
    prompts, chance = numbered(40), random.Random(0)
    alarms = sum(
        bool(
            compared(*(ask(lambda _: chance.choice(kinds), prompts) for _ in "gb"), 0.1).separations
        )
        for _ in range(100)
    )
    assert 0 < alarms <= 10


def test_ends_that_both_loop_are_unhealthy_and_not_separated():
    def server(salt):
        return lambda p: LOOP if random.Random(salt + p.text).random() < 0.25 else canned(p)

    comparison = compared(ask(server("a"), numbered(100)), ask(server("b"), numbered(100)))
    assert symptoms(comparison) == []
    assert [rates.symptom for rates in comparison.unhealthy] == ["repetition"]
    assert comparison.detectable > 0.2


def test_one_flipped_prompt_is_one_observation_however_often_it_is_asked():
    again = [Prompt(id=f"p{n}", text="The same.") for n in range(50)]
    good, bad = ask(canned, again), ask(lambda _: LOOP, again)
    assert symptoms(compared([good] * 5, [bad] * 5)) == []


def test_a_few_worse_prompts_are_promising():
    bad = ask(lambda p: LOOP if p.id in ("p1", "p2", "p3", "p4") else canned(p), numbered(16))
    comparison = compared(ask(canned, numbered(16)), bad)
    assert comparison.promising
    assert symptoms(comparison) == []


def test_a_fault_in_one_start_of_ten_separates():
    good, bad = ask(canned, numbered(16)), ask(lambda _: LOOP, numbered(16))
    assert symptoms(compared([good], [good] * 7 + [bad] + [good] * 2)) == ["repetition"]


def test_the_chosen_prompts_show_it_at_the_bad_end_only_and_the_criterion_agrees():
    prompts = numbered(60)
    good = ask(lambda p: LOOP if int(p.id[1:]) < 5 else canned(p), prompts)
    bad = ask(lambda p: LOOP if int(p.id[1:]) < 30 else canned(p), prompts)
    (separation,) = compared(good, bad).separations
    assert {p.id for p in separation.prompts} == {f"p{n}" for n in range(5, 30)}
    assert tally(judge(separation.criterion, good)) == separation.good
    assert tally(judge(separation.criterion, bad)) == separation.bad


def test_chosen_prompts_come_in_whole_groups():
    def server(p):
        return "!!!!" if p.kind is PromptKind.CONCURRENT and int(p.id[-1]) % 2 else canned(p)

    (separation,) = confirm(lambda: canned, lambda: server).separations
    assert {len(unit) for unit in groups(separation.prompts)} <= {8, 12, 32}


def test_files_with_different_prompts_are_compared_unpaired():
    others = [Prompt(id=f"q{n}", text=f"Another {n}.") for n in range(20)]
    assert symptoms(compared(ask(canned, numbered(20)), ask(lambda _: LOOP, others))) == [
        "repetition"
    ]


def runs(*codes):
    run = Prompt(id="run", kind=PromptKind.RUN)
    return Replies(samples=tuple(Sample(prompt=run, exit_code=code) for code in codes))


def test_an_exit_code_is_plain_unless_the_good_end_fails_too():
    assert compared(runs(0), runs(1)).separations[0].plain
    assert symptoms(compared(runs(0, 0), runs(125, 127))) == []
    assert symptoms(compared(runs(1, 0, 0, 0), runs(1, 1, 0, 0))) == []
    assert not compared(runs(1, *[0] * 30), runs(*[1] * 20, 0)).separations[0].plain


def test_a_crash_is_plain_and_its_prompt_is_asked_first():
    good = ask(canned, numbered(5))
    bad = Replies(samples=good.samples[:3], crash="killed by SIGSEGV", crashed_on=("p3",))
    (separation,) = compared(good, bad).separations
    assert (separation.criterion.symptom, separation.plain) == ("crash", True)
    assert separation.prompts[0].id == "p3"
