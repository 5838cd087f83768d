#include "wire/arrival.h"

#include "base/clock.h"
#include "wire/adopted.h"
#include "wire/outgoing.h"
#include "wire/receipt.h"

/* A timestamp this little ahead may be right, and our own clock behind. Counting from our clock
 * would make the record early once that has caught up. */
enum { CLOCK_LAG_MS = 5000 };

/* One call of arrival_read. */
struct reading {
    struct arrival *arrival;
    const struct record *record;
    const struct config *config;
    int64_t now_ms;
    int64_t deliver_at_ms; /* Or ABSENT. */
    bool is_changed;       /* The record's value is not the wrapper as it now stands. */
    bool is_stamped_early; /* Its timestamp does not say when it failed. */
};

void arrival_init(struct arrival *arrival)
{
    wrapper_init(&arrival->wrapper);
    arrival->encoded = g_string_new(NULL);
    arrival->scratch = g_string_chunk_new(256);
}

void arrival_clear(struct arrival *arrival)
{
    wrapper_clear(&arrival->wrapper);
    g_string_free(arrival->encoded, TRUE);
    g_string_chunk_free(arrival->scratch);
}

static int read_wrapped(struct reading *reading, struct error *err)
{
    struct wrapper *wrapper = &reading->arrival->wrapper;
    if (wrapper_decode(wrapper, reading->record->value, err) != 0) {
        error_wrap(err, "it has no retryd-target header, and is not a RetryWrapper");
        return -1;
    }

    /* A dead letter copied here by hand is a replay. If it dies again it must get another name, or
     * the decision about the old one would hide it. */
    bool is_replay = wrapper->dead_reason != DEAD_UNSPECIFIED;
    reading->is_changed = wrapper->id.size == 0 || is_replay;
    wrapper->replays += is_replay && wrapper->replays < UINT32_MAX;
    wrapper->dead_reason = DEAD_UNSPECIFIED;
    if (wrapper->id.size == 0)
        wrapper_name_after(wrapper, reading->record);

    const struct record *original = &wrapper->original;
    struct slice request_id = wrapper->request_id.size > 0
                                  ? NO_SLICE
                                  : record_request_id(original, reading->config->request_id_header);
    if (request_id.data) {
        wrapper_set_request_id(wrapper, request_id);
        reading->is_changed = true;
    }
    return 0;
}

static int check_group(struct slice group, struct error *err)
{
    if (group.size > WRAPPER_GROUP_MAX || !slice_is_text(group))
        return FAIL(err, "its group is not UTF-8 text of at most %d bytes", WRAPPER_GROUP_MAX);
    return 0;
}

/* A header's value for the caller to free, or NULL if it is absent. */
static char *header_text(const struct record *record, const char *name)
{
    return record_last_header(record, name) ? slice_to_text(record_header_text(record, name))
                                            : NULL;
}

static int blame_header(const char *name, struct error *err)
{
    error_wrap(err, "%s", name);
    return -1;
}

static int read_plain(struct reading *reading, struct error *err)
{
    const struct record *record = reading->record;
    struct forward forward = {
        .origin = RECORD_INIT,
        .group = record_header_text(record, "retryd-group"),
        .error_message = record_header_text(record, "retryd-error"),
        .delays = &reading->config->delays,
        .request_id_header = reading->config->request_id_header,
        .never_retries = record_last_header(record, NEVER_RETRY_HEADER) != NULL,
        .is_unavailable = record_last_header(record, UNAVAILABLE_HEADER) != NULL,
        .dependency = record_header_text(record, UNAVAILABLE_HEADER),
        .patience_ms = reading->config->patience_ms,
    };
    forward.origin.topic = record_header_text(record, "retryd-target");
    if (forward.origin.topic.size == 0)
        return FAIL(err, "retryd-target is empty; it must name the topic to deliver to");
    if (check_group(forward.group, err) != 0)
        return -1;
    if (forward.dependency.size > RETRYD_DEPENDENCY_MAX || !slice_is_text(forward.dependency))
        return FAIL(err, "%s is not UTF-8 text of at most %d bytes", UNAVAILABLE_HEADER,
                    RETRYD_DEPENDENCY_MAX);
    struct slice never = record_header_text(record, NEVER_RETRY_HEADER);
    if (never.size > 0 && !slice_is(never, "1") &&
        (never.size != 4 || g_ascii_strncasecmp(never.data, "true", 4) != 0))
        return FAIL(err, "%s must be empty, true or 1; leave it out to retry", NEVER_RETRY_HEADER);

    g_autofree char *partition = header_text(record, "retryd-partition");
    if (partition && *partition &&
        units_parse_integer(partition, -1, INT32_MAX, &forward.origin.partition, err) != 0)
        return blame_header("retryd-partition", err);

    struct delays delays;
    g_autofree char *policy = header_text(record, "retryd-delays");
    if (policy && units_parse_delays(policy, &delays, err) != 0)
        return blame_header("retryd-delays", err);

    g_autofree char *deliver_at = header_text(record, "retryd-deliver-at");
    if (deliver_at && (forward.is_unavailable || forward.never_retries))
        return FAIL(
            err, "retryd-deliver-at is for a record that has not failed, so it cannot go with %s",
            forward.never_retries ? NEVER_RETRY_HEADER : UNAVAILABLE_HEADER);
    struct slice id = record_header_text(record, SCHEDULE_ID_HEADER);
    if (record_last_header(record, SCHEDULE_ID_HEADER) &&
        (!deliver_at || id.size == 0 || id.size > RETRYD_SCHEDULE_ID_MAX || !slice_is_text(id)))
        return FAIL(err,
                    "%s must be 1 to %d bytes of UTF-8, and needs a retryd-deliver-at beside it",
                    SCHEDULE_ID_HEADER, RETRYD_SCHEDULE_ID_MAX);
    if (deliver_at) {
        if (units_parse_time(deliver_at, &reading->deliver_at_ms, err) != 0)
            return blame_header("retryd-deliver-at", err);
        forward_wrap(&reading->arrival->wrapper, record, &forward);
        reading->arrival->wrapper.schedule_id = id;
        return 0;
    }

    if (policy)
        forward.delays = &delays;
    int started = forward_fail(&reading->arrival->wrapper, record, &forward, reading->now_ms, err);
    reading->arrival->claim.is_configured = started > 0 && !policy;
    return started < 0 ? -1 : 0;
}

static int read_adopted(struct reading *reading, const struct adopt_config *adoption,
                        int64_t adopted_at_ms, struct error *err)
{
    struct forward forward = { .request_id_header = reading->config->request_id_header };
    reading->arrival->claim.is_configured = true;
    g_string_chunk_clear(reading->arrival->scratch);
    if (adopted_read(reading->record, adoption, &forward, reading->arrival->scratch, err) != 0)
        return -1;
    reading->is_stamped_early = forward.keeps_timestamp;
    if (forward.group.size == 0)
        forward.group = slice_of(adoption->group);
    if (check_group(forward.group, err) != 0)
        return -1;

    if (adoption->delays.count > 0 && forward.group.size > 0 && !forward.loses_state &&
        reading->record->timestamp_ms >= adopted_at_ms)
        forward.delays = &adoption->delays;
    struct wrapper *wrapper = &reading->arrival->wrapper;
    return forward_fail(wrapper, reading->record, &forward, reading->now_ms, err) < 0 ? -1 : 0;
}

/* Sets the claim, which comes from the record alone, and the local due time. */
static void schedule(struct reading *reading)
{
    struct arrival *arrival = reading->arrival;
    int64_t stamp_ms = reading->record->timestamp_ms;
    bool is_plausible = stamp_ms != ABSENT && !reading->is_stamped_early &&
                        stamp_ms <= reading->now_ms + CLOCK_LAG_MS;
    arrival->counts_from_now = !is_plausible;
    int64_t start_ms = is_plausible ? stamp_ms : reading->now_ms;

    arrival->claim.from_ms = stamp_ms == ABSENT ? NEVER : stamp_ms;
    arrival->claim.delay_ms = arrival->wrapper.delay_ms;
    if (reading->deliver_at_ms != ABSENT) {
        arrival->claim.from_ms = MAX(arrival->claim.from_ms, reading->deliver_at_ms);
        if (reading->deliver_at_ms > start_ms)
            arrival->wrapper.delay_ms = (uint64_t)reading->deliver_at_ms - (uint64_t)start_ms;
    }
    arrival->due_ms =
        clock_add(start_ms, arrival->wrapper.order.is_follower ? 0 : arrival->wrapper.delay_ms);
}

static int check_allowed(const struct wrapper *wrapper, const struct config *config,
                         struct error *err)
{
    if (wrapper->delay_ms > (uint64_t)config->max_delay_ms) {
        g_autofree char *delay = units_format_duration(clock_add(0, wrapper->delay_ms));
        g_autofree char *limit = units_format_duration(config->max_delay_ms);
        return FAIL(err, "the delay %s is longer than [retry] max_delay, %s", delay, limit);
    }
    return config_check_target(config, wrapper_target(wrapper), err);
}

static void encode(struct arrival *arrival, int64_t now_ms)
{
    wrapper_encode(&arrival->wrapper, arrival->encoded);
    arrival->bytes = slice_of_string(arrival->encoded);
    arrival->is_dead = arrival->wrapper.dead_reason != DEAD_UNSPECIFIED;
    /* Not after its claim's start, since no mark records the delay that a dead one was given. */
    if (arrival->is_dead)
        arrival->due_ms = MIN(MIN(arrival->due_ms, now_ms), arrival->claim.from_ms);
}

void arrival_make_marker(struct arrival *arrival, int64_t now_ms)
{
    wrapper_make_marker(&arrival->wrapper);
    arrival->due_ms = MIN(arrival->due_ms, now_ms);
    encode(arrival, now_ms);
}

void arrival_refuse(struct arrival *arrival, const char *cause, int64_t now_ms)
{
    arrival->cause = cause;
    wrapper_condemn(&arrival->wrapper, DEAD_REFUSED, cause, now_ms);
    if (arrival->wrapper.attempt == 0 && arrival->due_ms > now_ms)
        arrival->wrapper.delay_ms = (uint64_t)(arrival->due_ms - now_ms);
    encode(arrival, now_ms);
}

void arrival_read(struct arrival *arrival, const struct record *record, const struct config *config,
                  const struct adopt_config *adoption, int64_t adopted_at_ms, int64_t now_ms)
{
    struct reading reading = { arrival, record, config, now_ms, ABSENT, true };
    struct wrapper *wrapper = &arrival->wrapper;
    struct error *err = &arrival->problem;
    wrapper_clear(wrapper);
    arrival->claim = (struct claim){ .offset = record->offset };
    arrival->bytes = record->value;
    arrival->is_dead = false;
    arrival->cause = NULL;

    int rc = record->problem ? FAIL(err, "%s", record->problem)
             : adoption      ? read_adopted(&reading, adoption, adopted_at_ms, err)
             : forward_check_headers(record, err) != 0     ? -1
             : record_last_header(record, "retryd-target") ? read_plain(&reading, err)
                                                           : read_wrapped(&reading, err);
    if (rc != 0) {
        wrapper_clear(wrapper);
        wrapper_init_malformed(wrapper, record, err->text, now_ms);
        wrapper_set_request_id(wrapper, record_request_id(record, config->request_id_header));
        arrival->cause = err->text;
        reading.is_changed = true;
    }
    arrival->claim.target = wrapper_target(wrapper);
    schedule(&reading);

    if (wrapper->dead_reason == DEAD_UNSPECIFIED && check_allowed(wrapper, config, err) != 0)
        arrival_refuse(arrival, err->text, now_ms);
    else if (reading.is_changed)
        encode(arrival, now_ms);
}
