#include "store_changes.h"

#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/read_positions.h"
#include "wire/outgoing.h"

static const char payload[1 << 20] = "payload";

static struct source *source_of(struct backlog *backlog)
{
    return backlog->sources->pdata[0];
}

static struct queue *queue_of(struct backlog *backlog, const char *target)
{
    struct source *source = source_of(backlog);
    struct queue *queue = backlog_find_queue(backlog, source, slice_of(target), slice_of("group"));
    return queue ? queue : backlog_add_queue(backlog, source, slice_of(target), slice_of("group"));
}

static void put_rows(struct backlog *backlog, const char *target, int count, size_t size)
{
    struct bookmark *bookmark = &backlog_change_source(backlog, source_of(backlog))->bookmark;
    for (int i = 0; i < count; i++) {
        backlog_put(backlog, queue_of(backlog, target),
                    (struct place){ 1000 + i, bookmark->position }, 1000 + i % 3,
                    (struct slice){ payload, size });
        bookmark_advance(bookmark, (struct anchor){ bookmark->position, i });
    }
}

/* The row that the queue would release after `skipped` others. */
static struct backlog_row row_of(struct backlog *backlog, const char *target, int skipped)
{
    struct backlog_scan scan;
    backlog_scan_start(&scan, backlog, queue_of(backlog, target), PLACE_FIRST);
    while (backlog_scan_next(&scan) && skipped-- > 0)
        continue;
    backlog_scan_end(&scan);
    return scan.row;
}

static int take_partition(struct backlog *backlog, struct error *err)
{
    if (backlog->sources->len == 0) {
        struct source *source = backlog_add_source(backlog, "retry", 0, 0);
        source->writer = source->lineage = 7;
    }
    backlog_change_source(backlog, source_of(backlog));
    return backlog_commit(backlog, err);
}

static int store_batch(struct backlog *backlog, struct error *err)
{
    put_rows(backlog, "orders", 40, 1000);
    put_rows(backlog, "payments", 1, 40000);
    return backlog_commit(backlog, err);
}

static int remove_released(struct backlog *backlog, struct error *err)
{
    for (int i = 0; i < 20; i++)
        backlog_remove(backlog, queue_of(backlog, "orders"), row_of(backlog, "orders", 0).id, 1000);
    backlog_remove(backlog, queue_of(backlog, "payments"), row_of(backlog, "payments", 0).id,
                   40000);
    return backlog_commit(backlog, err);
}

static int release_early(struct backlog *backlog, struct error *err)
{
    struct backlog_row row = row_of(backlog, "orders", 10);
    row.place.due_ms = 1;
    backlog_reschedule(backlog, queue_of(backlog, "orders"), row);
    return backlog_commit(backlog, err);
}

static int leave_in_kafka(struct backlog *backlog, struct error *err)
{
    struct queue_state *state = backlog_change_queue(backlog, queue_of(backlog, "orders"));
    state->overflow_count++;
    state->overflow = (struct place){ 2000, 41 };
    backlog_change_source(backlog, source_of(backlog))->bookmark.position++;
    return backlog_commit(backlog, err);
}

static int index_dead_letters(struct backlog *backlog, struct error *err)
{
    const struct record record = { slice_of("orders"), 0, 1, 2, slice_of("key") };
    struct wrapper wrapper;
    wrapper_init_malformed(&wrapper, &record, "unreadable", 3);
    db_begin(backlog->db);
    dead_add(backlog->db, "0/0/first", &wrapper, (struct slice){ payload, 100 },
             &(struct record_location){ "dlq", 0, 0, 4 }, 0);
    dead_add(backlog->db, "0/0/second", &wrapper, (struct slice){ payload, 20000 },
             &(struct record_location){ "dlq", 0, 1, 4 }, 0);
    read_positions_put(backlog->db, "dlq", 0, (struct read_position){ 2, NO_WITNESS });
    wrapper_clear(&wrapper);
    return db_commit(backlog->db, err);
}

static int resolve_dead_letter(struct backlog *backlog, struct error *err)
{
    db_begin(backlog->db);
    decision_rows_put(backlog->db, &(struct decision_row){ DECISION_RESOLVED, "0/0/first", 5, 5 },
                      slice_of("{}"), &(struct record_location){ "dlq", 0, 0 });
    dead_resolve(backlog->db, "0/0/first", 5);
    read_positions_put(backlog->db, "state", 0, (struct read_position){ 1, NO_WITNESS });
    return db_commit(backlog->db, err);
}

static int forget_decision(struct backlog *backlog, struct error *err)
{
    db_begin(backlog->db);
    decision_rows_remove(backlog->db, DECISION_RESOLVED, "0/0/first");
    dead_detach(backlog->db, 0);
    read_positions_put(backlog->db, "state", 0, (struct read_position){ 2, NO_WITNESS });
    return db_commit(backlog->db, err);
}

static int set_counter(struct backlog *backlog, struct error *err)
{
    db_set_counter(backlog->db, "counter", 5);
    return db_check(backlog->db, err);
}

static int forget_index(struct backlog *backlog, struct error *err)
{
    db_begin(backlog->db);
    dead_forget_all(backlog->db);
    decision_rows_forget_all(backlog->db);
    return db_commit(backlog->db, err);
}

/* Larger than the cache and than the log's limit, so that writes fail in the middle of a statement
 * and in a checkpoint too. */
static int store_large_batch(struct backlog *backlog, struct error *err)
{
    put_rows(backlog, "orders", 9, sizeof payload);
    return backlog_commit(backlog, err);
}

static int drop_rows(struct backlog *backlog, struct error *err)
{
    backlog_change_source(backlog, source_of(backlog))->role = SOURCE_DROPPED;
    backlog_purge(backlog, queue_of(backlog, "orders"), 1000);
    return backlog_commit(backlog, err);
}

static int forget_partition(struct backlog *backlog, struct error *err)
{
    return backlog_forget_source(backlog, source_of(backlog), err);
}

const struct store_change store_changes[] = {
    { "take a partition", take_partition, 1 },
    { "store a batch", store_batch, 1 },
    { "remove what was released", remove_released, 1 },
    { "release early", release_early, 1 },
    { "leave a record in Kafka", leave_in_kafka, 1 },
    { "index dead letters", index_dead_letters, 1 },
    { "resolve a dead letter", resolve_dead_letter, 1 },
    { "forget a decision", forget_decision, 1 },
    { "set a counter", set_counter, 1 },
    { "forget the index", forget_index, 1 },
    { "drop the rows", drop_rows, 1 },
    { "forget a partition", forget_partition, 1 },
    { "take the partition again", take_partition, 1 },
    { "store a large batch", store_large_batch, 401 },
    { NULL },
};
