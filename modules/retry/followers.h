/* Sends the records that wait behind a blocked key, each when rules/key_order.h allows it. They are
 * stored in blocks like any other, and found through store/key_rows.h. */
#ifndef RETRY_FOLLOWERS_H
#define RETRY_FOLLOWERS_H

#include "retry/delivery.h"
#include "rules/key_order.h"
#include "store/key_rows.h"
#include "wire/receipt.h"

/* A record of a further key is refused. */
enum { FOLLOWERS_KEYS_MAX = 200000 };

/* Nothing is sent while `may_release` says no. A failure to read the store shows at db_check. */
struct followers *followers_new(struct backlog *backlog, const struct progress *progress,
                                struct deliveries *deliveries, bool (*may_release)(void *context),
                                void *context);
void followers_free(struct followers *followers);

bool followers_have_room(const struct followers *followers, const struct wrapper *ordered);

/* Whether fewer than a window of its key's records are stored ahead of it. Then its key may need it
 * before any other, so it must not wait in Kafka behind those of a key that stays blocked. */
bool followers_is_near(const struct followers *followers, const struct wrapper *ordered);

/* An ordered record is in a block, or is being put there. backlog_commit must follow. */
void followers_note(struct followers *followers, const struct queue *queue, int64_t due_ms,
                    const struct block_record *record, const struct wrapper *ordered);

void followers_answer(struct followers *followers, const struct receipt *receipt);

/* Another owner may have read the last receipts, so every key is checked soon. */
void followers_take_over(struct followers *followers);

struct blocked_key {
    int64_t id;
    int64_t since_ms; /* None of its records has been finished since. */
};

/* The keys that have followers here, oldest first, for the caller to free. With an id, only that.
 */
GArray *followers_blocked_keys(const struct followers *followers, int64_t id);

/* Whether this, its key's first row, has been sent as a check and come back, with no sign since of
 * the record that it waits for. That record is then not on its way either: the consumer would have
 * read it before the check. */
bool followers_is_stranded(const struct followers *followers, const struct key_row *first);

static inline struct block_span key_row_span(const struct key_row *row)
{
    return (struct block_span){ row->queue_id, row->due_ms, 0, row->offset };
}

/* Steps to the key's next row whose record still waits here, and returns its queue; or NULL. */
struct queue *followers_next(const struct backlog *backlog, struct key_row *row);

#endif
