/* How a handler has failed, and what that comes to. */
#include "record.h"

#include <string.h>

int retryd_record_fail(retryd_record *record, enum retryd_verdict verdict, struct retryd_bytes type,
                       struct retryd_bytes message)
{
    record->verdict = verdict;
    record->failure.type = retryd_text_clean(type, record->failure_type, RETRYD_TYPE_MAX);
    record->failure.message =
        retryd_text_clean(message, record->failure_message, RETRYD_MESSAGE_MAX);
    return -1;
}

int retryd_fail(retryd_record *record, const char *type, const char *message)
{
    for (size_t i = 0; type && i < record->config->never_type_count; i++) {
        if (strcmp(type, record->config->never_types[i]) == 0)
            return retryd_fail_permanently(record, type, message);
    }
    return retryd_record_fail(record, RETRYD_RETRY, retryd_bytes_of(type),
                              retryd_bytes_of(message));
}

int retryd_fail_permanently(retryd_record *record, const char *type, const char *message)
{
    return retryd_record_fail(record, RETRYD_RETRY_NEVER, retryd_bytes_of(type),
                              retryd_bytes_of(message));
}

int retryd_fail_after(retryd_record *record, int64_t delay_ms, const char *type,
                      const char *message)
{
    record->after_ms = delay_ms > 0 ? (uint64_t)delay_ms : 0;
    return retryd_record_fail(record, RETRYD_RETRY_AFTER, retryd_bytes_of(type),
                              retryd_bytes_of(message));
}

int retryd_fail_unavailable(retryd_record *record, const char *dependency, const char *type,
                            const char *message)
{
    record->dependency = retryd_text_clean(retryd_bytes_of(dependency), record->dependency_text,
                                           RETRYD_DEPENDENCY_MAX);
    return retryd_record_fail(record, RETRYD_UNAVAILABLE, retryd_bytes_of(type),
                              retryd_bytes_of(message));
}

struct retryd_outage retryd_record_outage(const retryd_record *record)
{
    const struct retryd_wire *wire = retryd_record_wire(record);
    return wire->attempt > 0 ? wire->outage : (struct retryd_outage){ 0 };
}

bool retryd_record_has_same_outage(const retryd_record *record, const struct retryd_outage *outage)
{
    return record->verdict == RETRYD_UNAVAILABLE && outage->is_set &&
           retryd_bytes_equal(outage->dependency, record->dependency_text);
}

bool retryd_record_is_patient(const retryd_record *record, int64_t now_ms)
{
    if (record->verdict != RETRYD_UNAVAILABLE)
        return false;
    struct retryd_outage outage = retryd_record_outage(record);
    bool has_waited = outage.is_set && outage.since_ms < now_ms;
    uint64_t waited_ms = has_waited ? (uint64_t)now_ms - (uint64_t)outage.since_ms : 0;
    return waited_ms < record->config->patience_ms;
}

bool retryd_record_is_dead(const retryd_record *record, int64_t now_ms)
{
    if (record->verdict == RETRYD_NOT_FAILED || retryd_record_is_patient(record, now_ms))
        return false;
    const struct retryd_wire *wire = retryd_record_wire(record);
    size_t options = wire->attempt > 0 ? wire->remaining_count : record->config->policy.count;
    return record->verdict == RETRYD_RETRY_NEVER || options == 0;
}

bool retryd_record_is_finished(const retryd_record *record, int64_t now_ms)
{
    return record->verdict == RETRYD_NOT_FAILED ||
           (record->config->on_dead == RETRYD_SKIP && retryd_record_is_dead(record, now_ms));
}
