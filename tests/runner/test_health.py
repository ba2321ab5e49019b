"""Every state and transition of an endpoint's `Health`, as one table.

A row is events with `;` between them. After `>` stands what an event must give, and by default it gives
nothing. A call that ends is sent first, unless it is in flight. `allowed` and `unruled` only look.

Requests are letters, in the order of their places. x, y and z are of a second stage, and p and q have a
prefix of their own.
"""

import pytest

from receipts_exp.llm.faults import Fault
from receipts_exp.runner.health import Failure, Health, Ruling, Ticket

FAULTS = {  # each with its share of the cap
    "break": (Fault("http", "502"), 0.01),
    "dear": (Fault("http", "502"), 0.1),
    "mute": (Fault("network", "no response", no_response=True), 0.01),
    "refuse": (Fault("refused", "400", may_be_the_prompt=True), 0),
}
STOPS = {"seems to be down": "down", "cannot be used": "unusable", "base_url": "check the address"}


def trials(verb, keys, gives=""):
    """Each of these is chosen in turn, and fails."""
    return "; ".join(f"choose > trial {key}; {verb} {key} > {gives.format(key)}" for key in keys.split())


def excused(verb, keys):
    return trials(verb, keys, "excused {}")


DOUBT = "serve w; join a b c d e f; break a"
OUTAGE = f"{DOUBT}; choose > trial b; break b > excused a b"
REFUSED = "serve w; join a b c d e f; refuse a"

TABLE = {
    # Failures in transport
    "well: all may go": "join a b x; choose; allowed > a b x; serve a; allowed > b x; give_up",
    "doubt: only the trial may go, in any stage": (
        f"{DOUBT}; join x; allowed; unruled > a; choose > trial x; allowed > x; choose > trial x"
    ),
    "doubt: a served trial lets the failure stand": (
        f"{DOUBT}; join a; choose > trial b; serve b; unruled; allowed > a c d e f; choose; give_up"
    ),
    "doubt: a call that was sent earlier proves nothing": "send b a; break a; serve b; unruled > a",
    "doubt: calls in flight are no trials": "serve w; send a b c; break a; break b; break c; unruled > a b c",
    "doubt: a sample that may come is waited for": "break a; join a; choose coming; join b; choose > trial b",
    "doubt: a trial that leaves is replaced": f"{DOUBT}; choose > trial b; leave b; choose > trial c",
    "doubt: a lone sample's served retry lets it stand": (
        "serve w; break a; join a; choose > trial a; serve a; unruled"
    ),
    "doubt: a lone sample's retries show no outage, and the check follows three": (
        "serve w; break a; " + f"join a; {trials('break', 'a')}; " * 3 + "join a; choose > trial check"
    ),
    "doubt: two samples' retries give way to the check": (
        "serve w; send a b; break a; break b; join a b; choose > trial check"
    ),
    "doubt: a served check lets it stand": "break a; choose > trial check; serve check; unruled; give_up",
    "doubt: a check that breaks once served is ignored": (
        "break a; choose > trial check; serve check; break check; unruled; join b; allowed > b"
    ),
    "doubt: a failed check shows an outage": "break a; choose > trial check; break check > excused a check",
    "doubt: giving up excuses, with no stop": f"{DOUBT}; give_up > excused a; unruled",
    "outage: nothing goes but the trial": f"{OUTAGE}; unruled; allowed; choose > trial c; allowed > c",
    "outage: a served trial ends it": f"{OUTAGE}; choose > trial c; serve c; allowed > d e f; give_up",
    "outage: a stream from before it does not end it": f"send v; {OUTAGE}; serve v; allowed",
    "outage: a call in flight is excused": f"send v; {OUTAGE}; break v > excused v",
    "outage: so is one that fails after its end": (
        f"send v; {OUTAGE}; choose > trial c; serve c; break v > excused v; allowed > d e f"
    ),
    "outage: a later failure starts afresh": (
        f"{OUTAGE}; {excused('break', 'c d e')}; choose > trial f; serve f; break g; unruled > g; "
        "choose > trial check; break check > excused g check"
    ),
    "outage: retries and new samples take turns, up to five": (
        f"{OUTAGE}; join a b; {excused('break', 'a c b')}; choose > trial d; break d > excused d, down"
    ),
    "outage: the check is the last resort": (
        "serve w; break a; join b; choose > trial b; break b > excused a b; "
        "choose coming; choose > trial check"
    ),
    "outage: dear trials stop at three": (
        f"serve w; join b c d; dear a; choose > trial b; dear b > excused a b; {excused('dear', 'c')}; "
        "choose > trial d; dear d > excused d, down"
    ),
    "outage: from the start, the first call counts as a trial": (
        f"join b c d e; break a; choose > trial b; break b > excused a b; {excused('break', 'c d')}; "
        "choose > trial e; break e > excused e, down, check the address"
    ),
    "outage: an address that never responded gets three": (
        "join b c; mute a; choose > trial b; mute b > excused a b; "
        "choose > trial c; mute c > excused c, down, check the address"
    ),
    "outage: giving up stops the run": f"{OUTAGE}; give_up > down",
    # Refusals
    "refused: only its stage is in doubt": f"{REFUSED}; join x; allowed > x; choose > trial b; allowed > b x",
    "refused: a served trial blocks the prompt": (
        f"{REFUSED}; choose > trial b; serve b > blocked a; unruled; allowed > c d e f"
    ),
    "refused: another stage proves nothing": f"{REFUSED}; serve x; unruled > a",
    "refused: nor does a call that was sent earlier": f"send v; {REFUSED}; serve v; unruled > a",
    "refused: another prefix is tried first": f"{REFUSED}; join p; choose > trial p",
    "refused: so is a request that has not failed": (
        "break b; serve w; join b c; refuse a; choose > trial c"
    ),
    "refused: four trials may fail before one is served": (
        f"{REFUSED}; {trials('refuse', 'b c d e')}; choose > trial f; serve f > blocked a b c d e"
    ),
    "refused: five failed trials stop the run": (
        f"{REFUSED}; {trials('refuse', 'b c d e')}; choose > trial f; refuse f > unusable"
    ),
    "refused: in a stage never served, the first counts too": (
        f"join b c d e; refuse a; {trials('refuse', 'b c d')}; choose > trial e; refuse e > unusable"
    ),
    "refused: a prefix known to be blocked stops nothing": (
        "refuse p; serve w > blocked p; refuse q; "
        + f"join q; {trials('refuse', 'q')}; " * 5
        + "choose > blocked q q q q q q"
    ),
    "refused: the last is blocked once no other can come": (
        "serve w; refuse a; choose coming; choose flying; choose > blocked a; unruled"
    ),
    "refused: unless its stage was never served": "serve x; refuse a; choose > unusable",
    "refused: the last two stop the run": "serve w; send a b; refuse a; refuse b; choose > unusable",
    "refused: unless a call sent after them was served": (
        "send a b c; serve c; refuse a; refuse b; choose > blocked a b"
    ),
    "refused: giving up blocks nothing": f"{REFUSED}; give_up; unruled > a",
    # Both
    "both: one served trial rules on both": (
        f"{REFUSED}; {trials('break', 'b')}; unruled > a b; choose > trial c; serve c > blocked a; unruled"
    ),
    "both: an outage excuses no refusal": (
        f"{REFUSED}; {trials('break', 'b')}; choose > trial c; break c > excused b c; unruled > a"
    ),
    "both: a refused trial does not show that the endpoint is well": (
        f"{DOUBT}; {trials('refuse', 'b')}; unruled > a b; give_up > excused a"
    ),
}


class Player:
    """Tells a `Health` of events, as the caller does, and puts what comes of them into words."""

    def __init__(self):
        self.health = Health("host", lambda *warning: None)
        self.waiting, self.flying, self.failed = {}, {}, set()

    def play(self, verb, *keys):
        health, ruling, trial = self.health, Ruling(), None
        match verb:
            case "allowed":
                return " ".join(sorted(key for key, each in self.waiting.items() if health.allows(each)))
            case "unruled":
                return " ".join(sorted(filter(health.awaits, self.failed)))
            case "join" | "send":
                for key in keys:
                    getattr(self, verb)(key)
            case "leave":
                health.leave(self.waiting.pop(*keys))
            case "choose":
                ruling = health.choose_trial(more_may_come="coming" in keys, more_in_flight="flying" in keys)
                trial = health.trial
            case "give_up":
                ruling = health.give_up()
            case "serve":
                ruling = health.served(self.end(*keys))
            case _:
                self.failed.update(keys)
                ruling = health.failed(Failure(self.end(*keys), *keys, *FAULTS[verb]))
        said = [f"trial {trial.key or 'check'}"] if trial else []
        for name, failures in (("excused", ruling.excused), ("blocked", ruling.blocked)):
            said += [" ".join([name, *(each.call for each in failures)])] if failures else []
        if ruling.stop:
            said += [short for words, short in STOPS.items() if words in ruling.stop] or [ruling.stop]
        return ", ".join(said)

    def join(self, key):
        stage = "two" if key in "xyz" else "one"
        prefix = "own" if key in "pq" else f"of {stage}"
        self.waiting[key] = self.health.check if key == "check" else Ticket(key, stage, prefix, ord(key))
        self.health.join(self.waiting[key])

    def send(self, key):
        if key not in self.waiting:
            self.join(key)
        self.flying[key] = self.waiting.pop(key)
        self.health.sent(self.flying[key])

    def end(self, key):
        if key not in self.flying:
            self.send(key)
        return self.flying.pop(key)


@pytest.mark.parametrize("row", TABLE.values(), ids=TABLE)
def test_events_give_their_trial_and_ruling(row):
    player, steps = Player(), row.split(";")
    for number, step in enumerate(steps, 1):
        event, _, expected = step.partition(">")
        assert player.play(*event.split()) == expected.strip(), ";".join(steps[:number])
