#include "trace.h"

#include "kafka.h"

#include <stdio.h>

enum { CONTEXT_MAX = 512 }; /* What W3C Trace Context asks to be carried. */

static void call(retryd_record *record, retryd_handler *handler, void *opaque)
{
    int status = handler(record, opaque);
    if (status != 0 && record->verdict == RETRYD_NOT_FAILED) {
        char message[48];
        snprintf(message, sizeof message, "the handler returned %d", status);
        retryd_fail(record, NULL, message);
    }
}

static int64_t waited_ms(const struct retryd_wire *wire)
{
    int64_t now_ms = retryd_clock_ms(CLOCK_REALTIME);
    int64_t failed_ms = wire->failure_count > 0 ? wire->failures[wire->failure_count - 1].at_ms : 0;
    return failed_ms > 0 && failed_ms < now_ms ? now_ms - failed_ms : 0;
}

void retryd_trace_call(retryd_record *record, retryd_handler *handler, void *opaque)
{
    const retryd_config *config = record->config;
    if (!config->trace) {
        call(record, handler, opaque);
        return;
    }
    char parent[CONTEXT_MAX + 1], state[CONTEXT_MAX + 1];
    retryd_text_clean(retryd_record_header(record, "traceparent"), parent, CONTEXT_MAX);
    retryd_text_clean(retryd_record_header(record, "tracestate"), state, CONTEXT_MAX);
    retryd_span span = { .traceparent = parent,
                         .tracestate = state,
                         .waited_ms = waited_ms(record->known) };
    config->trace(record, &span, config->trace_opaque);
    call(record, handler, opaque);
    span.is_over = true;
    span.error_type = record->verdict == RETRYD_NOT_FAILED ? NULL : record->failure_type;
    config->trace(record, &span, config->trace_opaque);
}
