import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freezer.bisect.repeats import NotReproduced, Repeater, runs_to_see
from freezer.bisect.search import Search, until_consistent

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def names(count):
    return [f"m{index}" for index in range(count)]


def isolate(groups, verdict, carriers=None):
    """Returns the isolation and the number of runs."""
    runs = []

    def run(left_out):
        runs.append(left_out)
        return verdict(left_out)

    repeater = Repeater(run)
    found = until_consistent(repeater, lambda: Search(repeater, lambda left_out: left_out, carriers).isolate(groups))
    return found, len(runs)


def needing(culprits):
    return lambda left_out: "same crash" if left_out.isdisjoint(culprits) else "no crash"


@seeded
@given(st.data(), st.integers(1, 2000))
def test_any_culprit_set_is_found_in_logarithmic_runs(data, count):
    everyone = names(count)
    culprits = {everyone[index] for index in data.draw(st.sets(st.integers(0, count - 1), max_size=4))}
    cut = data.draw(st.integers(0, count))
    found, runs = isolate([everyone[:cut], everyone[cut:]], needing(culprits))
    assert set(found.culprits) == culprits
    assert found.left_out == set(everyone) - culprits
    assert runs <= 10 + len(culprits) * (math.ceil(math.log2(count)) + 4)


@seeded
@given(st.randoms(use_true_random=False), st.integers(2, 60))
def test_importers_are_not_blamed_for_what_they_import(chance, count):
    everyone, carriers = names(count), {}
    for index, name in enumerate(everyone):
        parent = chance.choice([None, *everyone[:index]])
        carriers[name] = carriers[parent] | {parent} if parent else frozenset()
    culprit = chance.choice(everyone)
    first = [name for name in everyone if chance.random() < 0.5]
    groups = [first, [name for name in everyone if name not in first]]
    found, _ = isolate(groups, needing({culprit, *carriers[culprit]}), carriers)
    assert found.culprits == (culprit,)


@pytest.mark.parametrize("rate", [0.3, 0.6])
def test_flaky_culprit_is_found_within_the_allowance(rate):
    everyone, right = names(200), 0
    for seed in range(100):
        chance = random.Random(seed)
        culprit = chance.choice(everyone)

        def verdict(left_out, chance=chance, culprit=culprit):
            return "same crash" if culprit not in left_out and chance.random() < rate else "no crash"

        found, runs = isolate([everyone], verdict)
        right += found.culprits == (culprit,) and runs <= 300
    assert right >= 98


def test_module_that_the_app_needs_is_no_culprit():
    def verdict(left_out):
        return "cannot tell" if "m3" in left_out else needing({"m40"})(left_out)

    assert isolate([names(64)], verdict)[0].culprits == ("m40",)


def test_trials_without_a_verdict_name_nobody():
    found, runs = isolate([names(500)], lambda left_out: "cannot tell" if left_out else "same crash")
    assert (found.culprits, found.left_out, runs < 20) == ((), frozenset(), True)
    assert len(found.undecided) > 490


def test_crash_that_never_returns_names_nobody():
    with pytest.raises(NotReproduced):
        isolate([names(10)], lambda left_out: "no crash")


def test_clean_runs_needed_for_a_rate():
    assert [runs_to_see(rate) for rate in (1, 0.5, 0.3)] == [1, 7, 13]
