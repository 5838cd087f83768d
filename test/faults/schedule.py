"""Turns a seed into rounds of faults that overlap. Timing within a round is the machine's."""

import random
from dataclasses import dataclass, field

from faults.kinds import KINDS

INSTANCES = 3
ROUND_MAX = 6
TIMED_EVERY = 4


@dataclass
class Fault:
    name: str
    random: random.Random
    after_s: float
    slot: int | None  # Which instance it has.
    is_timed: bool  # Nothing else in its round holds up the takeover.
    instance: object = None
    choices: list = field(default_factory=list)

    def choose(self, *options):
        self.choices.append(self.random.choice(options))
        return self.choices[-1]

    def __str__(self):
        details = [self.instance.name] if self.instance else []
        return " ".join(map(str, [self.name, *details, *self.choices]))


def has_tag(name, tag):
    return tag in KINDS[name].tags


def fits(name, names):
    new = KINDS[name]
    return (
        len(names) < ROUND_MAX
        and sum(has_tag(each, "instance") for each in [name, *names]) <= INSTANCES
        and not any(new.avoids & KINDS[n].tags or KINDS[n].avoids & new.tags for n in names)
    )


def deal(deck, draw, is_timed):
    """Takes one round's faults out of the deck."""
    lead = next((name for name in deck if is_timed and has_tag(name, "takeover")), None)
    names = [deck.pop(deck.index(lead))] if lead else []
    for name in deck[: 4 * ROUND_MAX]:
        if fits(name, names) and (not lead or has_tag(name, "quiet")):
            names.append(deck.pop(deck.index(name)))
    slots = draw.sample(range(INSTANCES), INSTANCES)
    return [
        Fault(
            name,
            random.Random(draw.random()),
            draw.uniform(0, 2),
            slots.pop() if has_tag(name, "instance") else None,
            name == lead,
        )
        for name in names
    ]


def make_schedule(seed, count, names):
    """Every kind comes once before any comes again."""
    draw = random.Random(seed)
    # Those that avoid the most go first, which packs them into the fewest rounds.
    first = sorted(draw.sample(names, len(names))[:count], key=lambda n: -len(KINDS[n].avoids))
    rest = draw.choices(names, [KINDS[name].weight for name in names], k=count - len(first))
    rounds = []
    while first:
        rounds.append(deal(first, draw, is_timed=False))
    opening = len(rounds)
    while rest:
        rounds.append(deal(rest, draw, is_timed=(len(rounds) - opening) % TIMED_EVERY == 0))
    return rounds
