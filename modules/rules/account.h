/* What is known of one log: one partition of a retry topic, from its creation to its deletion.
 *
 * Every member moves only one way, so any two accounts of a log can be merged, in any order and as
 * often as they come. One that is missing only adds repeats. docs/wire-format.md has the format. */
#ifndef RULES_ACCOUNT_H
#define RULES_ACCOUNT_H

#include "base/clock.h"
#include "base/json.h"
#include "base/topic_name.h"
#include "rules/log_check.h"
#include "rules/offset_set.h"

struct account {
    char topic[TOPIC_NAME_MAX + 1];
    int32_t partition;
    int64_t lineage; /* Names the log. Chosen at random by its first reader. */

    struct witness_record witness;
    int64_t end, latest_ms; /* It has been read up to `end`, and no record was later. */
    /* Kafka deleted what lies below before its owner had read it. What is not done there is in
     * some store, as a last copy, or nowhere. */
    int64_t kept_from;
    /* When it was first read, and where it ended then; OFFSET_LIMIT if that is not known. Records
     * of an adopted topic that are before both are listed, and not retried. */
    int64_t adopted_at_ms, adopted_end;

    struct offset_set done;  /* Delivered, dead, cancelled, or no record at all. */
    struct offset_set early; /* Made due by an operator. */
};

void account_init(struct account *account, const char *topic, int32_t partition, int64_t lineage);
void account_clear(struct account *account);

/* Returns whether `done` or `early` has grown. */
bool account_merge(struct account *account, const struct account *other);

/* A `latest_ms` for records whose timestamps are not known. Kafka refuses one that is later. */
static inline int64_t account_latest_possible_ms(int64_t now_ms)
{
    return now_ms + HOUR_MS;
}

/* The offset to commit: Kafka need keep nothing below it. */
int64_t account_lowest_waiting(const struct account *account);

/* An account, or a part of one, as one instance tells it. */
struct progress_entry {
    struct account account;
    int64_t writer;
    bool is_owner;
    struct offset_set holds; /* The last copies that the writer is going to deliver. */
};

/* Returns text for the caller to free. */
char *progress_entry_format(const struct progress_entry *entry);

/* Returns false for text that this version cannot read. Clear the entry in either case. */
bool progress_entry_parse(struct progress_entry *entry, struct slice text);
void progress_entry_clear(struct progress_entry *entry);

#endif
