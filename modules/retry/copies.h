/* What becomes of blocks that Kafka or another instance may or may not have too.
 *
 * After a handover they are kept until the new owner has read as far. If Kafka loses them first,
 * they are last copies, and are delivered from here, whoever owns the partition. Several stores can
 * have them. So each claims its own on the progress topic, and leaves to a senior, one with a lower
 * `writer`, what that one claims too. A claim lapses unless it is renewed. */
#ifndef RETRY_COPIES_H
#define RETRY_COPIES_H

#include "retry/progress.h"
#include "rules/checkpoint.h"

/* Whether the store has blocks of a log that it does not own, so that its checkpoint matters. */
bool copies_are_kept(const struct log *log);

/* Decides about such a log by its partition's checkpoint. */
void copies_judge(struct backlog *backlog, struct log *log, const struct checkpoint *checkpoint);

void copies_hear(struct log *log, const struct progress_entry *entry, int64_t at_ms);

/* Makes, renews and ends claims. Returns whether more may be sent now. */
bool copies_tick(struct backlog *backlog, struct progress *progress);

/* Whether this instance is the one to deliver some of the log; and this record of it. */
bool copies_may_send_any(const struct log *log);
bool copies_may_send(const struct log *log, int64_t offset);

#endif
