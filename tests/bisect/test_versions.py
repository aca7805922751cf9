import random

import pytest
from packaging.requirements import Requirement

from freezer.bisect.versions import Installed, bisect_changes, companions


def side(version, names, **requires):
    return {name: Installed(version, [Requirement(line) for line in requires.get(name, ())]) for name in names}


def search(good, bad, *guilty):
    def try_mix(mix):
        chosen = {name: one for name, one in good.items() if name not in mix} | {n: bad[n] for n in mix if n in bad}
        for need in (need for one in chosen.values() for need in one.requires):
            assert chosen[need.name].version in need.specifier
        return "same crash" if mix >= set(guilty) else "no crash"

    return bisect_changes(companions(good.keys() | bad.keys(), good, bad), try_mix, costly=False)


@pytest.mark.parametrize("guilty", ["a", "e", "bg", "adh"])
def test_the_smallest_set_is_found(guilty):
    assert search(side("1", "abcdefgh"), side("2", "abcdefgh"), *guilty) == tuple(guilty)


@pytest.mark.parametrize("guilty", "abc")
def test_an_addition_or_a_removal_is_told_from_the_upgrade_that_brought_it(guilty):
    assert search(side("1", "ab", a=["b"]), side("2", "ac", a=["c"]), guilty) == (guilty,)


def test_packages_that_pin_each_other_are_named_together():
    assert search(side("1", "abc", a=["b==1"]), side("2", "abc", a=["b==2"]), "b") == ("a", "b")


@pytest.mark.parametrize("seed", range(40))
def test_no_conflicting_mix_is_tried(seed):
    dice, names = random.Random(seed), "abcdefghij"
    good = side("1", names, **{name: [f"{dice.choice(names)}<2"] for name in dice.sample(names, 3)})
    bad = side("2", names, **{name: [f"{dice.choice(names)}>=2"] for name in dice.sample(names, 5)})
    guilty = dice.choice(names)
    assert guilty in search(good, bad, guilty)
