/* The sources and queues of backlog.h, and the transaction that saves them. */
#include "store/backlog.h"

#include "io/loop.h"

static guint queue_hash(const void *pointer)
{
    const struct queue *queue = pointer;
    return slice_crc32(slice_crc32((uint32_t)queue->source->id, queue->target_name), queue->group);
}

static gboolean queue_equal(const void *first, const void *second)
{
    const struct queue *a = first, *b = second;
    return a->source == b->source && slice_equal(a->target_name, b->target_name) &&
           slice_equal(a->group, b->group);
}

static void queue_free(void *pointer)
{
    struct queue *queue = pointer;
    g_free((char *)queue->target_name.data);
    g_free((char *)queue->group.data);
    g_free(queue);
}

static void source_free(void *pointer)
{
    struct source *source = pointer;
    g_ptr_array_unref(source->queues);
    g_free(source->topic);
    g_free(source);
}

static struct source *source_new(struct backlog *backlog, int64_t id, const char *topic,
                                 int32_t partition)
{
    struct source *source = g_new0(struct source, 1);
    source->id = id;
    source->topic = g_strdup(topic);
    source->partition = partition;
    source->queues = g_ptr_array_new();
    g_ptr_array_add(backlog->sources, source);
    return source;
}

static struct source *source_by_id(const struct backlog *backlog, int64_t id)
{
    for (guint i = 0; i < backlog->sources->len; i++) {
        struct source *source = backlog->sources->pdata[i];
        if (source->id == id)
            return source;
    }
    return NULL;
}

struct source *backlog_add_source(struct backlog *backlog, const char *topic, int32_t partition,
                                  int64_t position)
{
    if (backlog->sources->len >= BACKLOG_SOURCES_MAX)
        return NULL;
    int64_t id = backlog->sources->len + 1;
    while (source_by_id(backlog, id))
        id = id % BACKLOG_SOURCES_MAX + 1;

    struct source *source = source_new(backlog, id, topic, partition);
    source->writer = random_id();
    source->lineage = source->writer;
    source->now.bookmark = source->saved.bookmark = BOOKMARK_AT(position);
    return source;
}

struct queue *backlog_find_queue(const struct backlog *backlog, struct source *source,
                                 struct slice target, struct slice group)
{
    const struct queue key = { .source = source, .target_name = target, .group = group };
    return g_hash_table_lookup(backlog->queues, &key);
}

struct queue *backlog_add_queue(struct backlog *backlog, struct source *source, struct slice target,
                                struct slice group)
{
    struct queue *queue = g_new0(struct queue, 1);
    queue->source = source;
    queue->target_name = slice_of(slice_to_text(target));
    queue->group = slice_of(slice_to_text(group));
    queue->id = ++backlog->last_queue_id;
    g_hash_table_add(backlog->queues, queue);
    g_ptr_array_add(source->queues, queue);
    return queue;
}

static int compare_ids(const void *first, const void *second)
{
    const struct queue *a = *(struct queue *const *)first, *b = *(struct queue *const *)second;
    return (a->id > b->id) - (a->id < b->id);
}

GPtrArray *backlog_active_queues(const struct backlog *backlog, int64_t first_id)
{
    GPtrArray *active = g_ptr_array_new();
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, backlog->queues);
    for (struct queue *queue = NULL; g_hash_table_iter_next(&queues, (void **)&queue, NULL);) {
        if (queue->id >= first_id && queue_waiting(queue) > 0 && source_is_active(queue->source))
            g_ptr_array_add(active, queue);
    }
    g_ptr_array_sort(active, compare_ids);
    return active;
}

void backlog_forget_queue(struct backlog *backlog, struct queue *queue)
{
    INVARIANT(!queue->is_dirty && queue_waiting(queue) == 0);
    g_ptr_array_remove_fast(queue->source->queues, queue);
    g_hash_table_remove(backlog->queues, queue);
}

int backlog_forget_source(struct backlog *backlog, struct source *source, struct error *err)
{
    INVARIANT(!source->is_dirty && source->queues->len == 0);
    db_run(backlog->db, db_query(backlog->db, "DELETE FROM source WHERE id = ?", "i", source->id));
    if (db_check(backlog->db, err) != 0)
        return -1;
    g_ptr_array_remove(backlog->sources, source);
    return 0;
}

void backlog_discard_unstored(struct backlog *backlog)
{
    for (guint i = backlog->sources->len; i-- > 0;) {
        const struct source *source = backlog->sources->pdata[i];
        if (!source->is_stored) {
            INVARIANT(!source->is_dirty && !source->is_owned && source->queues->len == 0);
            g_ptr_array_remove_index(backlog->sources, i);
        }
    }
}

struct source_state *backlog_change_source(struct backlog *backlog, struct source *source)
{
    if (!source->is_dirty) {
        db_begin(backlog->db);
        source->is_dirty = true;
        g_ptr_array_add(backlog->dirty_sources, source);
    }
    return &source->now;
}

struct queue_state *backlog_change_queue(struct backlog *backlog, struct queue *queue)
{
    if (!queue->is_dirty) {
        backlog_change_source(backlog, queue->source);
        queue->is_dirty = true;
        g_ptr_array_add(backlog->dirty_queues, queue);
    }
    return &queue->now;
}

static void save_source(struct db *db, const struct source *source)
{
    const struct bookmark *bookmark = &source->now.bookmark;
    db_run(db, db_query(db, "REPLACE INTO source VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        "isiiiiiiiii", source->id, source->topic, (int64_t)source->partition,
                        (int64_t)source->now.role, source->writer, source->lineage,
                        bookmark->position, bookmark->anchor.offset, bookmark->anchor.fingerprint,
                        source->now.configured_delay_ms, source->adopted_at_ms));
}

static void save_queue(struct db *db, const struct queue *queue)
{
    const struct queue_state *now = &queue->now;
    if (now->count + now->overflow_count == 0)
        db_run(db, db_query(db, "DELETE FROM queue WHERE id = ?", "i", queue->id));
    else
        db_run(db, db_query(db, "REPLACE INTO queue VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                            "iittiiiii", queue->id, queue->source->id, queue->target_name,
                            queue->group, now->count, now->bytes, now->overflow_count,
                            now->overflow.offset, now->overflow.due_ms));
}

int backlog_commit(struct backlog *backlog, struct error *err)
{
    for (guint i = 0; i < backlog->dirty_sources->len; i++)
        save_source(backlog->db, backlog->dirty_sources->pdata[i]);
    for (guint i = 0; i < backlog->dirty_queues->len; i++)
        save_queue(backlog->db, backlog->dirty_queues->pdata[i]);
    int rc = db_commit(backlog->db, err);

    for (guint i = 0; i < backlog->dirty_sources->len; i++) {
        struct source *source = backlog->dirty_sources->pdata[i];
        source->now = source->saved = rc == 0 ? source->now : source->saved;
        source->is_stored |= rc == 0;
        source->changes++;
        source->is_dirty = false;
    }
    for (guint i = 0; i < backlog->dirty_queues->len; i++) {
        struct queue *queue = backlog->dirty_queues->pdata[i];
        queue->now = queue->saved = rc == 0 ? queue->now : queue->saved;
        queue->is_dirty = false;
    }
    g_ptr_array_set_size(backlog->dirty_sources, 0);
    g_ptr_array_set_size(backlog->dirty_queues, 0);
    return rc;
}

static void load_sources(struct backlog *backlog)
{
    struct sqlite3_stmt *row = db_query(backlog->db, "SELECT * FROM source", "");
    while (db_row(backlog->db, row)) {
        struct source *source =
            source_new(backlog, db_int(row, 0), db_text(row, 1), (int32_t)db_int(row, 2));
        source->is_stored = true;
        source->writer = db_int(row, 4);
        source->lineage = db_int(row, 5);
        source->adopted_at_ms = db_int(row, 10);
        source->now = source->saved = (struct source_state){
            .role = (enum source_role)db_int(row, 3),
            .bookmark = { db_int(row, 6), { db_int(row, 7), db_int(row, 8) } },
            .configured_delay_ms = db_int(row, 9),
        };
    }
}

static int load_queues(struct backlog *backlog, struct error *err)
{
    struct sqlite3_stmt *row = db_query(backlog->db, "SELECT * FROM queue ORDER BY id", "");
    while (db_row(backlog->db, row)) {
        struct source *source = source_by_id(backlog, db_int(row, 1));
        if (!source) {
            db_end(row);
            return FAIL(err, "the store has a queue without a source; move the file away, and "
                             "retryd rebuilds it from Kafka");
        }
        struct queue *queue =
            backlog_add_queue(backlog, source, db_slice(row, 2), db_slice(row, 3));
        queue->id = backlog->last_queue_id = db_int(row, 0);
        queue->now = queue->saved = (struct queue_state){
            .count = db_int(row, 4),
            .bytes = db_int(row, 5),
            .overflow_count = db_int(row, 6),
            .overflow = { .offset = db_int(row, 7), .due_ms = db_int(row, 8) },
        };
    }
    return db_check(backlog->db, err);
}

struct backlog *backlog_open(struct db *db, struct error *err)
{
    struct backlog *backlog = g_new0(struct backlog, 1);
    backlog->db = db;
    backlog->sources = g_ptr_array_new_with_free_func(source_free);
    backlog->queues = g_hash_table_new_full(queue_hash, queue_equal, queue_free, NULL);
    backlog->dirty_sources = g_ptr_array_new();
    backlog->dirty_queues = g_ptr_array_new();

    load_sources(backlog);
    if (load_queues(backlog, err) == 0)
        return backlog;
    backlog_close(backlog);
    return NULL;
}

void backlog_close(struct backlog *backlog)
{
    if (!backlog)
        return;
    g_ptr_array_unref(backlog->dirty_queues);
    g_ptr_array_unref(backlog->dirty_sources);
    g_hash_table_unref(backlog->queues);
    g_ptr_array_unref(backlog->sources);
    g_free(backlog);
}
