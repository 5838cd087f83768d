#include "cluster/decisions.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/follower.h"
#include "cluster/topics.h"
#include "io/producer.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/job_rows.h"
#include "store/read_positions.h"

enum { NOTE_CURRENT_MS = 60000, DEADLINE_CHECK_MS = 1000 };
enum { UPKEEP_WRITES_MAX = 1000, UPKEEP_BYTES_MAX = 2 << 20 };

/* Kafka keeps a tombstone for a day by default. A store that may have missed one starts over. */
#define AWAY_MAX_MS (20 * HOUR_MS)

/* A decision on its way out and back. */
struct write {
    struct pending_send send;
    struct decisions *decisions;
    int64_t id;
    int64_t deadline_ms; /* 0 until the broker has it. */
    bool is_read_back;
    decisions_callback *callback;
    void *context;
};

struct decisions {
    struct instance *instance;
    const struct decisions_events *events;
    void *context;
    struct follower follower;
    bool is_started, is_current, has_cancels;
    unsigned seen_kinds; /* In the open transaction, a bit for each. */
    bool saw_gap;        /* Compaction has removed records that this store never read. */
    int64_t noted_ms, logged_ms;

    GHashTable *writes; /* By id. */
    GArray *read_ids;   /* Of the writes in the open transaction. */
    GPtrArray *pauses;  /* The names of those in it. */
    int64_t last_id;
    struct task deadlines;

    GHashTable *lows; /* From "PARTITION TOPIC" to a struct record_location, its low offset. */
    bool knows_dead_lows, has_upkeep_failed;
    int upkeep_writes;
    int64_t copy_at_percent; /* Of a retention. Random, so that normally one instance copies. */
    struct task upkeep;
};

/* Writing. */

static void finish_write(struct write *write, const char *problem)
{
    g_hash_table_remove(write->decisions->writes, &write->id);
    write->callback(write->context, problem);
    g_free(write);
}

static void fail_writes_due_by(struct decisions *decisions, int64_t at_ms, const char *problem)
{
    g_autoptr(GList) writes = g_hash_table_get_values(decisions->writes);
    for (const GList *each = writes; each; each = each->next) {
        struct write *write = each->data;
        if (write->deadline_ms != 0 && write->deadline_ms <= at_ms)
            finish_write(write, problem);
    }
}

static void check_deadlines(void *context)
{
    struct decisions *decisions = context;
    fail_writes_due_by(decisions, clock_steady_ms(), "it was written, but not read back in time");
    if (g_hash_table_size(decisions->writes) > 0)
        task_after(&decisions->deadlines, DEADLINE_CHECK_MS);
}

static void on_sent(struct pending_send *send)
{
    struct write *write = (struct write *)send;
    if (write->is_read_back || send->result != SEND_DONE)
        finish_write(write, write->is_read_back ? NULL : send->problem);
    else
        write->deadline_ms = clock_steady_ms() + DECISIONS_READ_BACK_MS;
}

/* A write is known by its id when it comes back: an offset could be of another log. `ends_ms` makes
 * a tombstone end only a decision that covers no more than that. Returns the value's size. */
static size_t send_write(struct decisions *decisions, enum decision_kind kind, const char *name,
                         const json_t *value, int64_t ends_ms, decisions_callback *callback,
                         void *context)
{
    struct write *write = g_new(struct write, 1);
    *write = (struct write){ { .done = on_sent },
                             decisions,
                             ++decisions->last_id,
                             .callback = callback,
                             .context = context };
    if (g_hash_table_size(decisions->writes) == 0)
        task_after(&decisions->deadlines, DEADLINE_CHECK_MS);
    g_hash_table_insert(decisions->writes, &write->id, write);

    g_autofree char *key = decision_key(kind, name);
    g_autofree char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    g_autofree char *id = g_strdup_printf("%" PRId64, write->id);
    g_autofree char *ends = g_strdup_printf("%" PRId64, ends_ms);
    const struct header headers[] = { { slice_of(DECISION_WRITE_HEADER), slice_of(id) },
                                      { slice_of(DECISION_COVERS_HEADER), slice_of(ends) } };
    struct record record = RECORD_INIT;
    record.topic = slice_of(decisions->follower.topic);
    record.partition = decision_has_position(kind) ? 0 : ABSENT;
    record.key = slice_of(key);
    record.value = slice_of(text);
    record.headers = headers;
    record.header_count = ends_ms == ABSENT ? 1 : 2;
    producer_send(decisions->instance->producer, &record, false, &write->send);
    return record.value.size;
}

void decisions_make(struct decisions *decisions, enum decision_kind kind, const char *name,
                    json_t *value, decisions_callback *callback, void *context)
{
    send_write(decisions, kind, name, value, ABSENT, callback, context);
    json_decref(value);
}

void decisions_catch_up(struct decisions *decisions, decisions_callback *callback, void *context)
{
    /* No topic can have this name, so lifting its pause changes nothing. */
    decisions_make(decisions, DECISION_PAUSE, ".", NULL, callback, context);
}

/* Upkeep: tombstones for the decisions that are spent, and copies of those that Kafka may lose. */

static void on_upkeep_written(void *context, const char *problem)
{
    struct decisions *decisions = context;
    decisions->has_upkeep_failed |= problem != NULL;
    if (--decisions->upkeep_writes == 0 && !decisions->has_upkeep_failed)
        task_soon(&decisions->upkeep);
}

static size_t write_upkeep(struct decisions *decisions, const struct decision_row *row,
                           const json_t *copy)
{
    decisions->upkeep_writes++;
    return send_write(decisions, row->kind, row->name, copy, copy ? ABSENT : row->covers_ms,
                      on_upkeep_written, decisions);
}

/* Returns whether it found any. */
static bool expire(struct decisions *decisions, const struct record_location *low)
{
    struct db *db = decisions->instance->db;
    g_autoptr(GArray) rows = decision_rows_spent(db, low, UPKEEP_WRITES_MAX);
    for (guint i = 0; i < rows->len; i++) {
        const struct decision_row *row = &g_array_index(rows, struct decision_row, i);
        if (row->written_ms == DECISION_UNWRITTEN) {
            db_begin(db);
            decision_rows_remove(db, row->kind, row->name);
        } else {
            write_upkeep(decisions, row, NULL);
        }
    }
    return rows->len > 0;
}

int64_t decisions_copy_before_ms(const struct decisions *decisions, const char *topic)
{
    const struct instance *instance = decisions->instance;
    int64_t retention_ms = topics_retention_ms(instance->topics, topic);
    if (retention_ms < 0)
        return 0;
    return MAX(instance_now_ms(instance) - retention_ms / 100 * decisions->copy_at_percent, 0);
}

static void copy_forward(struct decisions *decisions)
{
    struct db *db = decisions->instance->db;
    int64_t until_ms =
        MAX(decisions_copy_before_ms(decisions, decisions->follower.topic), DECISION_UNWRITTEN + 1);

    /* One that the topic has lost may simply be spent, which only the dead letters' lows tell. */
    g_autoptr(GArray) rows = decision_rows_written(
        db, DECISION_UNWRITTEN + !decisions->knows_dead_lows, until_ms, UPKEEP_WRITES_MAX);
    size_t bytes = 0;
    for (guint i = 0; i < rows->len && bytes < UPKEEP_BYTES_MAX; i++) {
        const struct decision_row *row = &g_array_index(rows, struct decision_row, i);
        json_auto_t *value = decision_rows_get(db, row->kind, row->name);
        if (value) {
            decision_mark_copy(value, row->covers_ms);
            bytes += write_upkeep(decisions, row, value);
        }
    }
    decisions->knows_dead_lows &= rows->len > 0;
}

static void keep_up(void *context)
{
    struct decisions *decisions = context;
    struct instance *instance = decisions->instance;
    if (decisions->upkeep_writes > 0 || instance->is_stopping || !decisions->is_current ||
        !follower_has_ended(&decisions->follower))
        return;
    decisions->has_upkeep_failed = false;

    GHashTableIter lows;
    void *low = NULL;
    g_hash_table_iter_init(&lows, decisions->lows);
    while (g_hash_table_iter_next(&lows, NULL, &low) && !expire(decisions, low))
        g_hash_table_iter_remove(&lows);
    bool has_more = g_hash_table_size(decisions->lows) > 0;
    if (!has_more)
        copy_forward(decisions);

    struct error err;
    if (db_commit(instance->db, &err) != 0)
        instance_store_failed(instance, &err);
    else if (has_more)
        task_soon(&decisions->upkeep);
}

void decisions_expire_below(struct decisions *decisions, const char *topic, int32_t partition,
                            int64_t low_offset)
{
    if (low_offset < 0)
        return;
    char *key = g_strdup_printf("%" PRId32 " %s", partition, topic);
    const struct record_location low = { strchr(key, ' ') + 1, partition, low_offset };
    g_hash_table_replace(decisions->lows, key, g_memdup2(&low, sizeof low));
    decisions->knows_dead_lows |=
        g_str_equal(topic, decisions->instance->config->dead_letter_topic);
    task_soon(&decisions->upkeep);
}

/* Reading. Upkeep can cross a new decision under the same key, and compaction would then keep the
 * wrong one. So whoever reads that keeps the new decision, and writes it again. */

/* Whether its copy must have crossed its end, if a store that is current lacks it. The jobs of a
 * store of version 1 first come as copies. */
static bool can_be_undone(enum decision_kind kind, const json_t *value)
{
    return kind >= DECISION_EDIT && kind <= DECISION_SNAPSHOT && kind != DECISION_CANCEL &&
           !json_object_get(value, "migrated");
}

static void apply_value(struct decisions *decisions, struct decision_row *row,
                        const struct record *record, json_t *value,
                        const struct record_location *where)
{
    struct db *db = decisions->instance->db;
    row->covers_ms = decision_copy_covers_ms(value);
    if (row->covers_ms == ABSENT) {
        int64_t made_ms = record->timestamp_ms != ABSENT
                              ? record->timestamp_ms
                              : json_integer_value(json_object_get(value, "at_ms"));
        row->covers_ms = MAX(made_ms, where->timestamp_ms);
    } else {
        int64_t held_ms = decision_rows_covers_ms(db, row->kind, row->name);
        if (held_ms > row->covers_ms) {
            decision_rows_doubt(db, row->kind, row->name);
            return;
        }
        bool was_undone = held_ms == ABSENT && decisions->is_current && !db_has_failed(db) &&
                          can_be_undone(row->kind, value);
        if (was_undone) {
            write_upkeep(decisions, row, NULL);
            return;
        }
    }
    g_autofree char *placed = NULL;
    if (decision_has_position(row->kind) && !json_object_get(value, "position")) {
        json_object_set_new(value, "position", json_integer(record->offset));
        placed = json_dumps(value, JSON_COMPACT);
    }
    job_rows_note(db, row, value, where);
    decision_rows_put(db, row, placed ? slice_of(placed) : record->value, where);
    if (row->kind == DECISION_RESOLVED)
        decisions->events->on_resolved(decisions->context, row->name, row->covers_ms);
}

static void apply_tombstone(struct decisions *decisions, const struct decision_row *row,
                            const struct record *record)
{
    struct db *db = decisions->instance->db;
    int64_t ends_ms = record_header_number(record, DECISION_COVERS_HEADER);

    /* Nobody can undo a replay or a discard. If it is spent, upkeep finds that by itself. */
    bool stands = ends_ms == ABSENT ? row->kind == DECISION_RESOLVED
                                    : decision_rows_covers_ms(db, row->kind, row->name) > ends_ms;
    (stands ? decision_rows_doubt : decision_rows_remove)(db, row->kind, row->name);

    /* For a store that was behind, compaction may have left nothing else of the decision. */
    if (row->kind == DECISION_RESOLVED && decisions->saw_gap)
        decisions->events->on_resolved(decisions->context, row->name,
                                       ends_ms == ABSENT ? row->written_ms : ends_ms);
}

static bool on_record(void *context, const struct record *record, bool follows_gap)
{
    struct decisions *decisions = context;
    decisions->saw_gap |= follows_gap;
    int64_t id = record_header_number(record, DECISION_WRITE_HEADER);
    if (g_hash_table_contains(decisions->writes, &id))
        g_array_append_val(decisions->read_ids, id);

    g_autofree char *key = slice_to_text(record->key);
    const char *name = NULL;
    enum decision_kind kind = decision_split_key(key, &name);
    struct record_location where;
    json_auto_t *value = record->value.data ? decision_parse(record->value, &where) : NULL;
    if (kind == DECISION_UNKNOWN || (record->value.data && !value)) {
        if (log_is_due(&decisions->logged_ms))
            log_warn("passing over records on %s that this version cannot read",
                     record->topic.data);
        return true;
    }

    struct decision_row row = { kind, (char *)name,
                                .written_ms = record->timestamp_ms > 0
                                                  ? record->timestamp_ms
                                                  : instance_now_ms(decisions->instance) };
    if (value)
        apply_value(decisions, &row, record, value, &where);
    else
        apply_tombstone(decisions, &row, record);
    decisions->has_cancels |= kind == DECISION_CANCEL;
    if (kind == DECISION_PAUSE && decisions->is_current)
        g_ptr_array_add(decisions->pauses, g_strdup(name));
    decisions->seen_kinds |= 1U << kind;
    return true;
}

static void on_other_log(void *context, int32_t partition)
{
    decision_rows_doubt_all(((struct decisions *)context)->instance->db);
}

static void on_batch_end(void *context, bool is_committed)
{
    struct decisions *decisions = context;
    struct instance *instance = decisions->instance;
    for (guint i = 0; is_committed && i < decisions->pauses->len; i++)
        decisions->events->on_pause(decisions->context, decisions->pauses->pdata[i]);
    g_ptr_array_set_size(decisions->pauses, 0);
    if (decisions->seen_kinds != 0 && is_committed)
        decisions->events->on_change(decisions->context, decisions->seen_kinds);
    decisions->seen_kinds = 0;

    for (guint i = 0; is_committed && i < decisions->read_ids->len; i++) {
        struct write *write =
            g_hash_table_lookup(decisions->writes, &g_array_index(decisions->read_ids, int64_t, i));
        if (write && write->deadline_ms != 0)
            finish_write(write, NULL);
        else if (write)
            write->is_read_back = true;
    }
    g_array_set_size(decisions->read_ids, 0);

    if (!is_committed || !follower_has_ended(&decisions->follower) || decisions->is_current)
        return;
    decisions->is_current = true;
    decisions->saw_gap = false;
    db_enforce_size(instance->db, true);
    instance_check_store(instance);
    decisions->events->on_current(decisions->context);
}

void decisions_start(struct decisions *decisions)
{
    decisions->is_started = true;
    follower_discover(&decisions->follower);
}

void decisions_sweep(struct decisions *decisions)
{
    struct instance *instance = decisions->instance;
    if (decisions->is_started)
        follower_discover(&decisions->follower);
    if (!decisions->is_current)
        return;
    bool has_cancels = decision_rows_have_any(instance->db, DECISION_CANCEL);
    if (instance_check_store(instance) == 0)
        decisions->has_cancels = has_cancels;

    int64_t now_ms = instance_now_ms(instance);
    if (now_ms - decisions->noted_ms > NOTE_CURRENT_MS &&
        !topics_broker_is_away(instance->topics)) {
        db_set_counter(instance->db, "state_read_at_ms", decisions->noted_ms = now_ms);
        instance_check_store(instance);
    }
    task_soon(&decisions->upkeep);
}

bool decisions_are_current(const struct decisions *decisions)
{
    return decisions->is_current;
}

int decisions_cancel_covers(struct decisions *decisions, const struct wrapper *wrapper,
                            int64_t arrived_ms)
{
    if (!decisions->has_cancels)
        return 0;
    struct db *db = decisions->instance->db;
    g_autofree char *name = decision_attempt_name(wrapper);
    int64_t covers_ms = decision_rows_covers_ms(db, DECISION_CANCEL, name);
    return db_has_failed(db) ? -1 : covers_ms != ABSENT && arrived_ms <= covers_ms;
}

static int start_over_if_long_away(struct instance *instance, struct error *err)
{
    struct db *db = instance->db;
    int64_t read_at_ms = db_counter(db, "state_read_at_ms");
    bool is_stale = read_at_ms != 0 && clock_system_ms() - read_at_ms > AWAY_MAX_MS;
    if (is_stale) {
        log_info("the store was last used too long ago to trust its dead letters; indexing again");
        db_begin(db);
        dead_forget_all(db);
        decision_rows_forget_all(db);
        read_positions_forget(db, instance->config->state_topic);
        read_positions_forget(db, instance->config->dead_letter_topic);
    }

    /* Now, and not only at a sweep: it may take in decisions and stop before the first. */
    if (is_stale || read_at_ms == 0)
        db_set_counter(db, "state_read_at_ms", clock_system_ms());
    return db_commit(db, err);
}

struct decisions *decisions_open(struct instance *instance, const struct decisions_events *events,
                                 void *context, struct error *err)
{
    /* Nothing is released until the decisions are read, so a full store must not refuse them. */
    db_enforce_size(instance->db, false);
    bool has_cancels = decision_rows_have_any(instance->db, DECISION_CANCEL);
    if (start_over_if_long_away(instance, err) != 0)
        return NULL;

    static const struct follower_events follower_events = { on_record, on_other_log, on_batch_end };
    struct decisions *decisions = g_new(struct decisions, 1);
    *decisions = (struct decisions){
        instance,
        events,
        context,
        { instance, instance->config->state_topic, true, &follower_events, decisions },
        .has_cancels = has_cancels,
        .writes = g_hash_table_new(g_int64_hash, g_int64_equal),
        .read_ids = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .pauses = g_ptr_array_new_with_free_func(g_free),
        .last_id = random_id(),
        .copy_at_percent = 30 + random_id() % 20,
        .lows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    follower_init(&decisions->follower);
    task_init(&decisions->deadlines, check_deadlines, decisions);
    task_init(&decisions->upkeep, keep_up, decisions);
    return decisions;
}

void decisions_close(struct decisions *decisions)
{
    if (!decisions)
        return;
    follower_clear(&decisions->follower);
    fail_writes_due_by(decisions, NEVER, "retryd is stopping");
    task_stop(&decisions->deadlines);
    task_stop(&decisions->upkeep);
    g_hash_table_unref(decisions->lows);
    g_array_unref(decisions->read_ids);
    g_ptr_array_unref(decisions->pauses);
    g_hash_table_unref(decisions->writes);
    g_free(decisions);
}
