#include "rules/log_check.h"

/* Reading through fewer offsets than this is quicker than a seek. */
enum { SEEK_MIN_OFFSETS = 2000 };

void log_check_init(struct log_check *check, struct read_position at, bool may_be_compacted)
{
    *check =
        (struct log_check){ .at = at, .may_be_compacted = may_be_compacted, .latest = NO_WITNESS };
    log_check_begin(check);
}

void log_check_begin(struct log_check *check)
{
    bool has_witness = check->at.witness.offset >= 0;
    check->phase = has_witness ? LOG_CHECKING : LOG_SEEKING;
    check->fetching = has_witness ? check->at.witness.offset : check->at.next;
}

bool log_check_is_due(const struct log_check *check, int64_t low_offset)
{
    if (check->has_doubt)
        return true;
    int64_t witness = check->at.witness.offset;
    return check->phase == LOG_FLOWING &&
           (witness >= 0 ? witness >= low_offset || check->latest.offset > witness
                         : check->fetching > 0 && check->fetching > low_offset);
}

/* To the last offset before the position: what stands there is checked, and can be a witness. */
static enum log_verdict seek_position(struct log_check *check)
{
    check->phase = LOG_SEEKING;
    check->fetching = check->at.next > 0 ? check->at.next - 1 : 0;
    return LOG_SEEK;
}

/* Going backwards once may be a hiccup of the client. Straight after a seek, it is the broker
 * saying that the offset does not exist. */
static enum log_verdict went_backwards(struct log_check *check)
{
    if (check->phase != LOG_FLOWING)
        return LOG_OTHER;
    log_check_begin(check);
    return LOG_SEEK;
}

/* Whether reading has passed the witness's offset and found nothing there, although Kafka has not
 * deleted it. A transaction's marker is in its place then. */
static bool finds_hole(const struct log_check *check, int64_t offset, int64_t low_offset)
{
    int64_t witness = check->at.witness.offset;
    return !check->may_be_compacted && check->fetching <= witness && witness < offset &&
           low_offset >= 0 && low_offset <= witness;
}

/* The first thing after going back to the witness has come, and refutes nothing. Returns whether
 * to fetch elsewhere. */
static bool end_check(struct log_check *check, int64_t offset)
{
    check->proved = check->at.next;
    if (check->latest.offset > check->at.witness.offset) {
        /* The new witness is checked as well: the log may have been cut between the two. */
        check->at.witness = check->latest;
        if (check->latest.offset - offset >= SEEK_MIN_OFFSETS) {
            log_check_begin(check);
            return true;
        }
    }
    if (check->at.next >= check->fetching && check->at.next - offset < SEEK_MIN_OFFSETS)
        return false;
    seek_position(check);
    return true;
}

enum log_verdict log_check_record(struct log_check *check, struct witness_record record,
                                  int64_t timestamp_ms, int64_t low_offset)
{
    struct witness_record witness = check->at.witness;
    bool differs = record.offset == witness.offset ? record.fingerprint != witness.fingerprint &&
                                                         witness.fingerprint != UNKNOWN_FINGERPRINT
                                                   : finds_hole(check, record.offset, low_offset);
    if ((differs && record.fingerprint != UNKNOWN_FINGERPRINT) ||
        (record.offset < check->end && timestamp_ms > check->latest_ms))
        return LOG_OTHER;
    if (record.offset < check->fetching)
        return went_backwards(check);
    if (check->phase == LOG_CHECKING && end_check(check, record.offset))
        return LOG_SEEK;

    /* With no witness, the empty stretch that was passed may have been another log's. */
    if (witness.offset < 0 && check->phase == LOG_FLOWING && check->fetching > check->at.next) {
        log_check_begin(check);
        return LOG_SEEK;
    }

    check->phase = LOG_FLOWING;
    check->fetching = record.offset + 1;
    check->has_doubt &= check->fetching < check->at.next;
    if (record.offset >= check->at.next)
        return LOG_NEW;
    if (record.offset > check->latest.offset)
        check->latest = record;
    return LOG_SEEN;
}

enum log_verdict log_check_end(struct log_check *check, int64_t end_offset, int64_t low_offset)
{
    if (finds_hole(check, end_offset, low_offset))
        return LOG_OTHER;
    if (end_offset < check->fetching)
        return went_backwards(check);

    /* A new leader can be behind on what is replicated, so a log that ends early is believed only
     * when the next check finds the same. */
    if (end_offset < check->at.next || end_offset <= check->at.witness.offset) {
        bool had_doubt = check->has_doubt;
        check->has_doubt = true;
        return had_doubt ? LOG_OTHER : LOG_SEEN;
    }
    if (check->phase == LOG_CHECKING && end_check(check, end_offset))
        return LOG_SEEK;

    check->phase = LOG_FLOWING;
    check->fetching = end_offset;
    check->has_doubt = false;
    return LOG_NEW;
}

void log_check_advance(struct log_check *check, struct witness_record record)
{
    if (check->at.next <= record.offset)
        check->at.next = record.offset + 1;
    if (check->latest.offset < record.offset)
        check->latest = record;
    if (check->at.witness.offset < 0)
        check->at.witness = record;
}

bool log_check_skip(struct log_check *check, int64_t next)
{
    if (next > check->at.next)
        check->at.next = next;
    if (check->phase != LOG_FLOWING || check->at.next - check->fetching < SEEK_MIN_OFFSETS)
        return false;
    seek_position(check);
    return true;
}
