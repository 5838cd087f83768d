#include "rules/bookmark.h"

static int64_t resume_offset(const struct bookmark *bookmark)
{
    return bookmark->anchor.offset >= 0 ? bookmark->anchor.offset : bookmark->position;
}

int64_t bookmark_resume(struct bookmark *bookmark)
{
    bookmark->is_resuming = true;
    return resume_offset(bookmark);
}

static bool is_anchor_behind(const struct bookmark *bookmark)
{
    return bookmark->anchor.offset >= 0 && bookmark->latest.offset > bookmark->anchor.offset;
}

bool bookmark_needs_audit(const struct bookmark *bookmark, int64_t low_offset)
{
    bool has_anchor = bookmark->anchor.offset >= 0 && bookmark->anchor.offset >= low_offset;
    return !bookmark->is_resuming && (has_anchor || is_anchor_behind(bookmark));
}

/* Reading has come to the anchor, or past it if Kafka no longer has it. Returns whether the anchor
 * has moved up. */
static bool end_resuming(struct bookmark *bookmark)
{
    bool moves = bookmark->is_resuming && is_anchor_behind(bookmark);
    bookmark->is_resuming = false;
    if (moves)
        bookmark->anchor = bookmark->latest;
    return moves;
}

bool anchor_is_refuted_by_record(struct anchor anchor, struct anchor record)
{
    return record.offset == anchor.offset && record.fingerprint != anchor.fingerprint;
}

bool anchor_is_refuted_by_end(struct anchor anchor, int64_t end_offset)
{
    return end_offset <= anchor.offset;
}

/* Going backwards once may be a hiccup of the client. Straight after a seek, it is the broker
 * saying that the offset does not exist. */
static enum bookmark_verdict went_backwards(const struct bookmark *bookmark)
{
    return bookmark->is_resuming ? BOOKMARK_OTHER_LOG : BOOKMARK_DOUBT;
}

enum bookmark_verdict bookmark_judge_record(struct bookmark *bookmark, struct anchor record)
{
    if (anchor_is_refuted_by_record(bookmark->anchor, record))
        return BOOKMARK_OTHER_LOG;
    if (record.offset < resume_offset(bookmark))
        return went_backwards(bookmark);
    if (end_resuming(bookmark) && record.offset < bookmark->anchor.offset)
        return BOOKMARK_DOUBT; /* Spares reading all that lies between the two again. */
    return record.offset < bookmark->position ? BOOKMARK_SEEN : BOOKMARK_NEW;
}

enum bookmark_verdict bookmark_judge_end(struct bookmark *bookmark, int64_t offset)
{
    if (offset < bookmark->position)
        return went_backwards(bookmark);
    end_resuming(bookmark);
    return offset == bookmark->position ? BOOKMARK_SEEN : BOOKMARK_NEW;
}

void bookmark_advance(struct bookmark *bookmark, struct anchor record)
{
    bookmark->position = record.offset + 1;
    bookmark->latest = record;
    if (!bookmark->is_audited || bookmark->anchor.offset < 0)
        bookmark->anchor = record;
}
