"""Faults that one request leaves for another: leakage and decline."""

import random
from itertools import count

import pytest

from bisector.oracle.examples import examples
from bisector.oracle.health import plainly_broken
from bisector.oracle.judging import judge, tally
from bisector.oracle.plan import plan_prompts
from bisector.records.sample import Prompt, Replies, Sample
from tests.oracle.toys import ask, canned, compared, confirm, knowing, symptoms

TOPICS = """volcanoes and lava, violins and cellos, penguins and icebergs, pasta and tomatoes,
comets and asteroids, castles and knights, cactus and dunes, sailing and harbours,
tulips and daisies, glaciers and fjords, pottery and kilns, whales and dolphins,
chess and bishops, spiders and cobwebs,
bicycles and pedals, pyramids and pharaohs, cheese and yogurt, thunder and lightning,
robots and sensors, tigers and jungles, canoes and paddles, candles and lanterns,
oysters and pearls, wizards and dragons""".replace("\n", " ").split(", ")


def remembering(reply):
    """Starts a server whose reply may use the request before."""

    def start():
        asked = []

        def server(prompt):
            asked.append(prompt)
            return reply(prompt, asked[-2]) if len(asked) > 1 else knowing(prompt)

        return server

    return start


@pytest.mark.parametrize(
    "reply",
    [
        lambda now, before: knowing(before),
        lambda now, before: f"{knowing(now)} {before.text[-60:]}",
        lambda now, before: f"{knowing(now)} {before.text[:60].lower()}.",
    ],
)
def test_a_leak_is_found_and_shows_again_on_the_chosen_prompts(reply):
    start = remembering(reply)
    separation = confirm(lambda: knowing, start).separations[0]
    assert separation.criterion.symptom == "leakage"
    again = ask(start(), separation.prompts)
    example = examples(separation.criterion, [], [again])[0]
    assert again.samples.index(example.source) == again.samples.index(example.bad) - 1
    assert tally(judge(separation.criterion, ask(knowing, separation.prompts))).shown == 0


def test_the_reply_to_the_request_before_is_a_leak_even_if_it_means_nothing():
    start = remembering(lambda now, before: canned(before))
    assert symptoms(confirm(lambda: canned, start))[0] == "leakage"


def transcript(topic, reply):
    return Replies(
        samples=tuple(
            Sample(
                prompt=Prompt(id=f"{batch}/{user}", text=f"Tell me about {topic(batch, user)}."),
                text=reply(batch, user),
                batch=batch,
                user=user,
            )
            for batch in range(3)
            for user in range(8)
        )
    )


def test_a_transcript_shows_a_slot_drifting_into_its_earlier_topic():
    def topic(batch, user):
        return TOPICS[8 * batch + user]

    def sound(batch, user):
        return f"There is much to say about {topic(batch, user)}."

    def leaking(batch, user):
        return sound(batch, user) + f" Think of {topic(batch - 1, user)}." * bool(batch)

    good, bad = transcript(topic, sound), transcript(topic, leaking)
    assert symptoms(compared(good, bad)) == ["leakage"]
    assert plainly_broken(good) == ()
    (found,) = plainly_broken(bad)
    example = found.examples[0]
    assert (example.source.batch + 1, example.source.user) == (example.bad.batch, example.bad.user)
    assert example.bad.text[slice(*example.reading.span)] in example.source.prompt.text


def test_a_file_shows_a_reply_that_answers_another_request():
    capitals = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima", "Kenya": "Nairobi"}
    prompts = [Prompt(id=land, text=f"What is the capital of {land}?") for land in capitals]

    def answering(swaps):
        lands = {land: swaps.get(land, land) for land in capitals}
        return ask(lambda p: f"The capital of {lands[p.id]} is {capitals[lands[p.id]]}.", prompts)

    assert plainly_broken(answering({})) == ()
    (found,) = plainly_broken(answering({"France": "Peru"}))
    assert (found.symptom, found.examples[0].source.prompt.id) == ("leakage", "Peru")


def wearing_out(after):
    def start():
        served = count()
        return lambda p: canned(p) if next(served) < after else "and so on " * 20

    return start


@pytest.mark.parametrize("after", [2, 4, 10, 30, 70, 120])
def test_a_server_that_wears_out_declines_on_the_chosen_and_the_held_back_prompts(after):
    start = wearing_out(after)
    (separation,) = confirm(lambda: canned, start).separations
    assert separation.criterion.symptom == "decline"
    assert tally(judge(separation.criterion, ask(start(), separation.prompts))).shown >= 2
    held_back = [p for p in plan_prompts((), chat=True).held_back if p.kind == "first-and-last"]
    assert tally(judge(separation.criterion, ask(start(), held_back))).shown >= min(after, 12)


def test_a_transcript_shows_the_same_prompts_getting_worse_with_each_batch():
    def reply(batch, user):
        return f"I like {TOPICS[user]}." + " so so so" * 2 * batch

    good = transcript(lambda _, user: TOPICS[user], lambda _, user: reply(0, user))
    assert symptoms(compared(good, transcript(lambda _, user: TOPICS[user], reply))) == ["decline"]


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_that_strikes_at_random_is_not_decline(seed):
    chance = random.Random(seed)
    prompts = [Prompt(id=f"p{n}", text=f"Prompt {n % 40}.") for n in range(200)]
    bad = ask(lambda p: "!!!!" if chance.random() < 0.3 else canned(p), prompts)
    assert symptoms(compared(ask(canned, prompts), bad)) == ["gibberish"]
