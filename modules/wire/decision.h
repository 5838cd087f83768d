/* What operators decide, as the records of the compacted state topic.
 * docs/wire-format.md has the format. */
#ifndef WIRE_DECISION_H
#define WIRE_DECISION_H

#include "base/json.h"
#include "wire/wrapper.h"

#define DECISION_WRITE_HEADER "retryd-write"
#define DECISION_COVERS_HEADER "retryd-covers"

enum decision_kind {
    DECISION_UNKNOWN,  /* From a later version. */
    DECISION_RESOLVED, /* A dead letter was replayed or discarded. */
    DECISION_EDIT,
    DECISION_CANCEL,
    DECISION_PAUSE,
    DECISION_RATE,
    DECISION_JOB,          /* wire/job_record.h */
    DECISION_CLAIM,        /* dead/claims.h */
    DECISION_SNAPSHOT,     /* dead/snapshot.h */
    DECISION_ERASURE = 10, /* cluster/purge.h */
};

/* Where the record that a decision is about stands in Kafka. Once it has left, the decision can. */
struct record_location {
    const char *topic;
    int64_t partition;
    int64_t offset;
    int64_t timestamp_ms; /* Or 0. With it, a decision covers the record though clocks differ. */
};

/* These return text for the caller to free. */

/* Names one dead letter: REPLAYS/CRC/ID. Repeats share the name, and so does the death of a record
 * that a group has read again. That of a replay does not, nor another payload under a reused id.
 * Nor does an ordered one of another epoch: each blocks its own key, until it is resolved. */
char *decision_dead_letter_name(const struct wrapper *wrapper);

/* Names one attempt: REPLAYS/ATTEMPT/ID. */
char *decision_attempt_name(const struct wrapper *wrapper);

/* Names a pause of one group's retries: TOPIC/GROUP. With a NULL group, it is of all. */
char *decision_pause_name(const char *topic, const char *group);

char *decision_key(enum decision_kind kind, const char *name);

/* Splits a key. `name` points into it. */
enum decision_kind decision_split_key(const char *key, const char **name);

/* A value, to which the caller may add. `where` is NULL for a decision about no record. */
json_t *decision_new(const char *action, const char *by, int64_t at_ms,
                     const struct record_location *where);

/* Returns NULL for a value that this version cannot read. `where` borrows from the result, and has
 * an empty topic if the value names none. */
json_t *decision_parse(struct slice value, struct record_location *where);

/* Claims and jobs go by their order on the topic. Whoever reads one first notes its offset in it,
 * and copies keep that. */
static inline bool decision_has_position(enum decision_kind kind)
{
    return kind == DECISION_JOB || kind == DECISION_CLAIM;
}

static inline int64_t decision_position(const json_t *value)
{
    return MIN(json_integer_value(json_object_get(value, "position")), INT64_MAX - 1);
}

/* A copy that is written later covers what the first one did. The second returns that, or ABSENT
 * for a value that is no copy. */
void decision_mark_copy(json_t *value, int64_t covers_ms);
int64_t decision_copy_covers_ms(const json_t *value);

/* Whether a value of the state topic can have a payload in it, or a part of one. */
bool decision_may_hold_payload(struct slice value);

#endif
