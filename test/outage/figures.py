"""What a case's calls show."""

import statistics


def latency_ms(stage, kind, start, end):
    """The median and the 99th percentile, from sending to success, of what was sent in a span."""
    spans = [
        stage.journal.saved_at[number] - at
        for number, (at, its_kind) in enumerate(stage.sent)
        if its_kind == kind and start <= at < end
    ]
    cuts = statistics.quantiles(spans, n=100)
    return [round(cuts[49] * 1000), round(cuts[98] * 1000)]


def of_outage(stage, down_at, back_at):
    """back_at is when records could succeed again."""
    calls, saved_at = stage.journal.calls, stage.journal.saved_at
    needing = [n for n, (at, kind) in enumerate(stage.sent) if kind == "db" and at < back_at]
    up_again = stage.database.uptimes[1:]
    while_up = [
        call
        for call in calls
        if stage.sent[call.number][1] == "db" and any(a <= call.at < b for a, b in up_again)
    ]
    figures = {
        "sent": len(stage.sent),
        "needed_it": sum(stage.sent[n][0] >= down_at for n in needing),
        "failed_calls": sum(not call.ok for call in calls),
        "dead_letters": len(stage.dead),
        "failed_while_up": round(statistics.mean(not call.ok for call in while_up), 3),
        "first_success_s": round(max(0, min(c.ended_at for c in while_up if c.ok) - back_at), 1),
    }
    if not stage.dead:
        last_at = max(saved_at[n] for n, (at, _) in enumerate(stage.sent) if at < back_at)
        figures["caught_up_s"] = round(last_at - back_at, 1)
    if any(kind == "plain" for _, kind in stage.sent):
        figures["others_before_ms"] = latency_ms(stage, "plain", stage.steady_at, down_at)
        figures["others_during_ms"] = latency_ms(stage, "plain", down_at, back_at)
    return figures
