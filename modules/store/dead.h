/* The index of unresolved dead letters, with their counts by cause.
 * Failures show at db_check or db_commit. */
#ifndef STORE_DEAD_H
#define STORE_DEAD_H

#include "store/db.h"
#include "wire/decision.h"
#include "wire/filter.h"

/* Past this many causes, new ones are counted together as DEAD_OTHER_CAUSES. */
enum { DEAD_CAUSES_MAX = 10000, DEAD_OTHER_CAUSES = 1 };

/* Indexes a death under its decision_dead_letter_name, unless it is resolved. Deaths of one name
 * are one dead letter, which shows the latest. `copied_ms` is when the record was written if retryd
 * copied it forward, and otherwise 0. Returns whether there is one dead letter more. */
bool dead_add(struct db *db, const char *name, const struct wrapper *wrapper, struct slice bytes,
              const struct record_location *death, int64_t copied_ms);

/* Removes a dead letter if it died by `covers_ms`, or the stored decision resolves it. Returns
 * whether it did. */
bool dead_resolve(struct db *db, const char *name, int64_t covers_ms);

/* Notes that retryd has copied a dead letter forward to here. */
void dead_add_copy(struct db *db, const char *name, const struct record_location *copy,
                   int64_t copied_ms);

struct dead_stored {
    struct record_location death; /* Without its topic. */
    GString *bytes;               /* For the caller to free. */
};

/* These return false if there is no such dead letter, or the store has failed. */
bool dead_is_listed(struct db *db, const char *name);
bool dead_load(struct db *db, const char *name, struct dead_stored *stored);

/* Walks a partition's dead letters in order of offset. Those that have none come first. */
struct dead_place {
    int64_t partition, offset, seq;
    int64_t written_ms; /* Of its record. */
};

#define DEAD_PLACE_BEFORE(partition) ((struct dead_place){ (partition), -1 })

/* Moves on to the next, and returns its name for the caller to free; or NULL. */
char *dead_next_by_offset(struct db *db, struct dead_place *place);

/* The latest dead letter that has a place in this key's order, for the caller to free; or NULL. */
char *dead_name_by_order_key(struct db *db, int64_t key_id);

void dead_forget_all(struct db *db);

/* The partition's log was replaced, so its dead letters are no longer at their offsets. */
void dead_detach(struct db *db, int32_t partition);

/* The lowest offset of a partition that must stay in Kafka, and at most `limit`. */
int64_t dead_lowest_offset(struct db *db, int32_t partition, int64_t limit);

struct dead_totals {
    int64_t count;
    int64_t bytes;
};

struct dead_totals dead_totals(struct db *db);

/* An array, by partition, of the offset after the last that is listed. For the caller to free. */
json_t *dead_ends(struct db *db);

/* The time of the latest death that is listed, or 0. */
int64_t dead_latest_ms(struct db *db);

/* Every dead letter that is indexed later gets a higher one. */
int64_t dead_last_serial(struct db *db);

/* Valid until the scan moves on. */
struct dead_letter {
    int64_t seq; /* Its place in time. */
    int64_t serial;
    int64_t cause;
    int64_t partition;
    int64_t offset;
    const char *name;
};

int64_t dead_time_ms(int64_t seq);

/* Stores can number the deaths of one millisecond differently. So a cursor travels with the offset
 * at its seq, which is -1 if there is none, and the second turns that into this store's. */
int64_t dead_offset_at(struct db *db, int64_t seq);
int64_t dead_align_cursor(struct db *db, int64_t seq, int64_t offset, bool is_newest_first);

/* Walks the dead letters that a filter accepts, for a slice of time. Only one scan may be open. */
struct dead_scan {
    const struct filter *filter;
    bool is_newest_first;
    int64_t last_serial;    /* Later arrivals are passed over. */
    const json_t *snapshot; /* NULL, or one of dead/snapshot.h that they must be in. */
    int64_t cursor;         /* The last seq looked at; 0 to begin. */
    bool is_finished;
    struct dead_letter letter;

    /* A text is also sought in what the schemas show. The scan stands still before a letter whose
     * schema it lacks, unless the registry is away and it `may_guess`. */
    struct schemas *schemas;
    bool may_guess;
    int64_t guessed;      /* Letters of which it has searched only the bytes. */
    int64_t wait_ms;      /* If it stands still, when to go on; otherwise 0. */
    struct error problem; /* Why the registry was last away; or empty. */

    struct db *db;
    struct sqlite3_stmt *rows, *body;
    int64_t deadline_us;
    int64_t rows_left;  /* Of what `rows` may give. */
    GHashTable *edited; /* In a search by text, the names that have edits, if they are few. */
};

void dead_scan_start(struct dead_scan *scan, struct db *db);

/* Returns false at the end, which sets is_finished, when the slice is used up, or to wait. */
bool dead_scan_next(struct dead_scan *scan);

/* The scan's next start begins with the letter that it has just given. */
void dead_scan_step_back(struct dead_scan *scan);

/* The current letter's wrapper. */
struct slice dead_scan_bytes(struct dead_scan *scan);
void dead_scan_end(struct dead_scan *scan);

/* About how far it has come, from 0 to 1. */
double dead_scan_progress(const struct dead_scan *scan);

struct cause_count {
    int64_t cause;
    int64_t count;
    int64_t first_ms, last_ms; /* 0 if not looked up yet. */
};

/* Appends a struct cause_count for each cause that the filter accepts, whatever its times. Returns
 * false, having added none, if the filter asks for anything else that the causes do not tell. */
bool dead_list_causes(struct db *db, const struct filter *filter, GArray *counts);

/* Counts a cause again within the filter's times, a stride a call. Start with *cursor at 0.
 * Returns true when the count is complete, and *cursor is 0 again. */
bool dead_recount_cause(struct db *db, const struct filter *filter, struct cause_count *count,
                        int64_t *cursor);

/* Fills in the times, and returns the cause as the API shows it; NULL if it is gone. */
json_t *dead_describe_cause(struct db *db, struct cause_count *count);

/* Works out each dead letter's cause again, for a store that older rules have grouped. */
void dead_regroup(struct db *db);

#endif
