"""The cases. Each fills in its figures, and then judges them.

OUTAGE_S is the outage's length. Without it a short form runs, which shares its machine, so it
judges counts and only prints times.
"""

import os
import threading
import time
from collections import Counter
from functools import partial

import pytest

from outage.figures import latency_ms, of_outage
from outage.stage import EXPONENTIAL_MS, PER_S

IS_FULL = "OUTAGE_S" in os.environ
OUTAGE_S = int(os.environ.get("OUTAGE_S", 15))
MARGIN_S = max(3, OUTAGE_S // 10)  # Of load, before the outage and after it.
PROBES = 2 * (OUTAGE_S // 5 + 10)  # Each instance sends one every 5 s, and sooner at first.
CATCH_UP_S = 40
NAMED, UNNAMED, PLAIN = "unavailable ledger-db", "unavailable", "fail"
PYTHON = ("python", "python")


def every(_):
    return "db"


def tenth(number):
    return "plain" if number % 10 else "db"


def go_down(stage):
    """The cases share a machine. Those with a backlog of every record return last, so that they do
    not take the cores from those whose catching up is timed."""
    is_last = IS_FULL and stage.daemons and all(kind == "db" for _, kind in stage.sent)
    time.sleep(MARGIN_S + (MARGIN_S + CATCH_UP_S if is_last else 0))
    stage.database.stop()
    return stage.database.uptimes[0][1]


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def ride_out(stage, figures, midway=None, calls_per_s=None):
    down_at = go_down(stage)
    if midway:
        sleep_until(down_at + OUTAGE_S / 2)
        midway()
    sleep_until(down_at + OUTAGE_S)
    if stage.daemons:
        figures["redelivered_while_down"] = stage.redeliveries()
    stage.database.start(calls_per_s)
    conclude(stage, figures, down_at, stage.database.uptimes[1][0])


def conclude(stage, figures, down_at, back_at):
    time.sleep(MARGIN_S)
    stage.finish()
    stage.check_database()
    figures |= of_outage(stage, down_at, back_at)


def expect_calm(figures):
    assert figures["dead_letters"] == 0
    assert figures["redelivered_while_down"] <= PROBES


def expect_as_for_every(figures):
    expect_calm(figures)
    assert figures["failed_calls"] < 1000
    assert not IS_FULL or figures["first_success_s"] <= 6


def expect_as_for_tenth(figures):
    expect_calm(figures)
    needed = figures["needed_it"]
    assert figures["failed_calls"] <= (1.1 * needed if IS_FULL else needed + PROBES)
    assert not IS_FULL or figures["caught_up_s"] <= CATCH_UP_S


def expect_as_prompt(before_ms, during_ms):
    for before, during, noise in zip(before_ms, during_ms, (10, 100), strict=True):
        assert not IS_FULL or during <= 2 * before + noise


def expect_gentle(figures):
    assert figures["dead_letters"] == 0
    assert figures["failed_while_up"] < 0.2


def every_record(stage, figures):
    stage.start(every, UNNAMED, PYTHON)
    ride_out(stage, figures)
    expect_as_for_every(figures)


def one_in_ten(stage, figures):
    stage.start(tenth, NAMED, PYTHON)
    ride_out(stage, figures)
    expect_as_for_tenth(figures)
    expect_as_prompt(figures["others_before_ms"], figures["others_during_ms"])


def weak_return_unnamed(stage, figures):
    stage.start(every, UNNAMED, ("python", "go"))
    ride_out(stage, figures, calls_per_s=150)
    expect_gentle(figures)


def weak_return_named(stage, figures):
    stage.start(every, NAMED, PYTHON)
    ride_out(stage, figures, calls_per_s=150)
    expect_gentle(figures)


def flapping(stage, figures):
    stage.start(every, UNNAMED, ("python", "c"))
    down_at = go_down(stage)
    sleep_until(down_at + OUTAGE_S)
    stage.database.start()
    has_ended = threading.Event()

    def flap():
        while not has_ended.wait(20):
            stage.database.stop()
            has_ended.wait(20)
            stage.database.start()

    flapper = threading.Thread(target=flap)
    flapper.start()
    try:
        time.sleep(2 * MARGIN_S)
        stage.finish()
    finally:
        has_ended.set()
        flapper.join()
    stage.check_database()
    figures |= of_outage(stage, down_at, stage.database.uptimes[1][0])
    expect_gentle(figures)


def hanging_calls(stage, figures, language):
    stage.start(every, UNNAMED, ("python", language), hang_s=5)
    members, down_at, piles = stage.members(), go_down(stage), []
    while time.monotonic() < down_at + OUTAGE_S:
        time.sleep(1)
        delivered = stage.redeliveries()
        stage.journal.read()
        piles.append(delivered - sum(call.attempt > 0 for call in stage.journal.calls))
    stage.database.start()
    figures |= {"unanswered_probes": max(piles), "evicted": len(members - stage.members())}
    conclude(stage, figures, down_at, stage.database.uptimes[1][0])
    assert len(members) == 2
    assert figures["evicted"] == figures["dead_letters"] == 0
    assert figures["unanswered_probes"] <= 4  # Two for each instance.


def one_stuck_record(stage, figures):
    stuck, patience_s = None, OUTAGE_S // 2
    policy = EXPONENTIAL_MS if IS_FULL else EXPONENTIAL_MS[:2]

    def kind_of(number):
        return "stuck" if number == stuck else "db"

    stage.start(kind_of, UNNAMED, ("python", "go"), policy=policy, patience_s=patience_s)
    stuck = len(stage.sent) + MARGIN_S * PER_S
    time.sleep(MARGIN_S + OUTAGE_S)
    stage.finish()
    stage.check_database()
    calls = [call for call in stage.journal.calls if call.number == stuck]
    figures["dead_after_s"] = round(calls[-1].ended_at - calls[0].at, 1)
    figures["others_before_ms"] = latency_ms(stage, "db", stage.steady_at, calls[0].at)
    figures["others_during_ms"] = latency_ms(stage, "db", calls[0].at, calls[-1].at)
    assert stage.dead == {stuck}
    assert calls[-1].ended_at - calls[0].at >= patience_s + sum(policy) / 1000
    assert not IS_FULL or figures["dead_after_s"] <= patience_s + sum(policy) / 1000 + 35
    expect_as_prompt(figures["others_before_ms"], figures["others_during_ms"])


def instance_killed(stage, figures):
    stage.start(tenth, NAMED, ("python", "go"))
    ride_out(stage, figures, midway=stage.daemons[0].kill)
    expect_as_for_tenth(figures)


def consumer_killed(stage, figures):
    def replace():
        stage.consumers[0].kill()
        time.sleep(MARGIN_S)
        stage.start_consumers()

    stage.start(every, UNNAMED, ("python", "go"))
    ride_out(stage, figures, midway=replace)
    expect_as_for_every(figures)


def no_consumer(stage, figures):
    stage.start(tenth, NAMED, PYTHON)
    down_at = go_down(stage)
    sleep_until(down_at + OUTAGE_S / 2)
    for consumer in stage.consumers:
        consumer.stop()
    sleep_until(down_at + OUTAGE_S)
    stage.database.start()
    time.sleep(MARGIN_S)
    figures["redelivered_while_down"] = stage.redeliveries()
    back_at = time.monotonic()
    stage.start_consumers()
    conclude(stage, figures, down_at, back_at)
    expect_as_for_tenth(figures)


def peer(stage, figures, kind_of, language):
    """For comparison. Its figures count only if the machine let it keep up with the load."""
    stage.start(kind_of, PLAIN, [language] * 2)
    ride_out(stage, figures)
    due_at, tries, lags = [at for at, _ in stage.sent], Counter(), []
    for call in sorted(stage.journal.calls):
        lags.append(call.at - due_at[call.number])
        delay_ms = (*EXPONENTIAL_MS, 0)[min(tries[call.number], len(EXPONENTIAL_MS))]
        due_at[call.number] = call.ended_at + delay_ms / 1000
        tries[call.number] += 1
    figures["longest_lag_s"] = round(max(lags))
    assert figures["longest_lag_s"] <= 30, "it fell behind, so it failed less often than it would"


SHORT = [every_record, one_in_ten, weak_return_unnamed, weak_return_named, one_stuck_record]
CASES = {case.__name__: case for case in [*SHORT, instance_killed]}
if IS_FULL:
    CASES |= {case.__name__: case for case in [flapping, consumer_killed, no_consumer]}
    CASES |= {f"hanging_{name}": partial(hanging_calls, language=name) for name in ("c", "go")}
    CASES |= {
        f"peer_{name}_{kind_of.__name__}": partial(peer, kind_of=kind_of, language=language)
        for name, language in [("backoff", "python"), ("spring", "retryable")]
        for kind_of in (every, tenth)
    }


@pytest.mark.parametrize(("name", "case"), CASES.items(), ids=CASES)
def test_case(runs, name, case):
    runs[name].result()
