/* Whether a partition is still the log that was being read.
 *
 * A topic that is deleted and created again reuses its offsets. It can even grow past the position
 * between two fetches, and the client does not tell. So reading goes back from time to time to the
 * witness, a record read before, and goes on only if that is still the same. The witness moves up
 * only then, since it proves that all that came in between is from the same log. */
#ifndef RULES_LOG_CHECK_H
#define RULES_LOG_CHECK_H

#include <stdbool.h>
#include <stdint.h>

struct witness_record {
    int64_t offset; /* -1: none. */
    int64_t fingerprint;
};

/* For a batch that was too large to unpack, which under another limit shows as its records. */
#define UNKNOWN_FINGERPRINT (INT64_C(1) << 32)

#define NO_WITNESS ((struct witness_record){ -1, 0 })

/* What a reader stores. */
struct read_position {
    int64_t next; /* The next offset to take. */
    struct witness_record witness;
};

#define READ_POSITION_START ((struct read_position){ 0, NO_WITNESS })

struct log_check {
    struct read_position at;
    bool may_be_compacted; /* A missing witness proves nothing. */

    /* Optional, from earlier readers: no record below `end` is later than `latest_ms`. One that is
     * shows a log that was cut and has grown again. */
    int64_t end, latest_ms;

    int64_t proved; /* What `next` was when the witness was last found, or had left Kafka. */

    /* Its own. */
    enum { LOG_CHECKING, LOG_SEEKING, LOG_FLOWING } phase;
    int64_t fetching; /* The offset that should come next. */
    struct witness_record latest;
    bool has_doubt;
};

enum log_verdict {
    LOG_NEW,   /* Take it, and then call log_check_advance. */
    LOG_SEEN,  /* Pass over it. */
    LOG_SEEK,  /* Fetch from `fetching`. */
    LOG_OTHER, /* The position means nothing in this log. */
};

void log_check_init(struct log_check *check, struct read_position at, bool may_be_compacted);

/* Starts a check, or with no witness goes to the position. Fetch from `fetching` after it. */
void log_check_begin(struct log_check *check);

/* Whether a check would tell anything, given where the log starts. It does even if nothing has come
 * since the witness: a new log that ends at the position looks idle. */
bool log_check_is_due(const struct log_check *check, int64_t low_offset);

/* Judges what the broker sent: a record, or the end of the partition. `low_offset` is where the
 * log starts, or negative. */
enum log_verdict log_check_record(struct log_check *check, struct witness_record record,
                                  int64_t timestamp_ms, int64_t low_offset);
enum log_verdict log_check_end(struct log_check *check, int64_t end_offset, int64_t low_offset);

/* Moves past a record that was taken. */
void log_check_advance(struct log_check *check, struct witness_record record);

/* Moves the position forward. Returns whether that is far enough to fetch from `fetching`. */
bool log_check_skip(struct log_check *check, int64_t next);

#endif
