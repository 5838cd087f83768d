/* How far a partition has been read, and whether it is still the same log.
 *
 * A topic that is deleted and created again reuses its offsets. So reading resumes at the anchor,
 * a record read before, and goes on only if that record is still the same.
 *
 * The new log can also grow past the position between two fetches, and the client does not tell.
 * So the anchor of an audited bookmark moves up only when it has been read again: it then proves
 * that all that came in between is from the same log. Any other's is the last record read. */
#ifndef RULES_BOOKMARK_H
#define RULES_BOOKMARK_H

#include <stdbool.h>
#include <stdint.h>

struct anchor {
    int64_t offset; /* -1: none. */
    int64_t fingerprint;
};

struct bookmark {
    int64_t position; /* The next offset to read. */
    struct anchor anchor;

    /* Not stored. */
    bool is_resuming; /* Nothing has come since bookmark_resume. */
    bool is_audited;
    struct anchor latest;
};

#define BOOKMARK_AT(offset) ((struct bookmark){ .position = (offset), .anchor = { -1, 0 } })

enum bookmark_verdict {
    BOOKMARK_NEW,       /* Take it. */
    BOOKMARK_SEEN,      /* Pass over it. */
    BOOKMARK_DOUBT,     /* Reading is in the wrong place: seek to bookmark_resume(). */
    BOOKMARK_OTHER_LOG, /* The position means nothing here: read from the beginning. */
};

/* Returns the offset to fetch from. */
int64_t bookmark_resume(struct bookmark *bookmark);

/* Whether resuming would prove anything, given where the log starts. It does even if nothing has
 * come since the anchor: a new log that ends at the position looks idle. */
bool bookmark_needs_audit(const struct bookmark *bookmark, int64_t low_offset);

/* Judges what the broker sent: a record, or the end of the partition at `offset`. */
enum bookmark_verdict bookmark_judge_record(struct bookmark *bookmark, struct anchor record);
enum bookmark_verdict bookmark_judge_end(struct bookmark *bookmark, int64_t offset);

/* Moves past a record that was taken. */
void bookmark_advance(struct bookmark *bookmark, struct anchor record);

/* Whether what the broker sent shows that `anchor` was taken in another log. */
bool anchor_is_refuted_by_record(struct anchor anchor, struct anchor record);
bool anchor_is_refuted_by_end(struct anchor anchor, int64_t end_offset);

#endif
