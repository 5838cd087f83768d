#include "retry/followers.h"

#include "base/counters.h"
#include "retry/copies.h"

enum {
    TICK_MS = 1000,
    AGAIN_MS = 50, /* For a key that a rate, a full window or a broker's answer holds back. */
    TAKEOVER_CHECK_MS = 2000,
    IDLE_LIFE_MS = 10000, /* A follower may arrive after the receipt that it waits for. */
    TURN_ROWS = 256,
};

struct key {
    int64_t id;
    struct key_order order;
    int64_t look_ms; /* When the tick is to give it a turn, if no news does. */
    int64_t used_ms;
    int64_t since_ms; /* By the wall clock. */
    int64_t stranded; /* The last check's position, or -1 after any sign of what blocks it. */
    int64_t stranded_offset; /* Where that check stood on the retry topic. */
    bool is_stranded;        /* The consumer has answered that check: it still waits. */
    int64_t queue_id;        /* Of the last follower that was sent. */
    bool has_rows, has_followers, is_queued;
};

struct followers {
    struct instance *instance;
    struct backlog *backlog;
    const struct progress *progress;
    struct deliveries *deliveries;
    bool (*may_release)(void *context);
    void *context;
    GHashTable *keys;
    GQueue ready, later;
    int64_t taken_ms;
    bool is_ticking;
    struct task run, again, tick;
};

static struct key *key_of(struct followers *followers, int64_t id)
{
    struct key *key = g_hash_table_lookup(followers->keys, &id);
    if (!key) {
        key = g_new(struct key, 1);
        *key = (struct key){ id, .since_ms = instance_now_ms(followers->instance), .stranded = -1 };
        key_order_init(&key->order, clock_steady_ms() + KEY_CHECK_MS);
        g_hash_table_insert(followers->keys, &key->id, key);
        if (!followers->is_ticking)
            task_after(&followers->tick, TICK_MS);
        followers->is_ticking = true;
    }
    key->used_ms = clock_steady_ms();
    return key;
}

static bool has_room_for(const struct followers *followers, int64_t id, guint limit)
{
    return g_hash_table_size(followers->keys) < limit ||
           g_hash_table_contains(followers->keys, &id);
}

bool followers_have_room(const struct followers *followers, const struct wrapper *ordered)
{
    return has_room_for(followers, receipt_key_id(ordered), FOLLOWERS_KEYS_MAX);
}

bool followers_is_near(const struct followers *followers, const struct wrapper *ordered)
{
    return !key_rows_has_before(followers->instance->db, receipt_key_id(ordered),
                                ordered->order.offset, KEY_WINDOW_MAX);
}

static void wake(struct followers *followers, struct key *key)
{
    if (key->is_queued || !key->has_rows)
        return;
    key->is_queued = true;
    g_queue_push_tail(&followers->ready, key);
    task_soon(&followers->run);
}

void followers_note(struct followers *followers, const struct queue *queue, int64_t due_ms,
                    const struct block_record *record, const struct wrapper *ordered)
{
    const struct receipt names = receipt_for(ordered, 0);
    key_rows_put(followers->instance->db, &(struct key_row){ names.key_id, names.offset, queue->id,
                                                             record->offset, due_ms, names.after });
    struct key *key = key_of(followers, names.key_id);
    if (record->timestamp_ms < followers->taken_ms && key->order.done < 0 && key->order.checked < 0)
        key->order.check_ms = clock_steady_ms() + TAKEOVER_CHECK_MS;
    if (!key->has_followers && key->order.done < 0)
        key->since_ms = CLAMP(record->timestamp_ms, 0, key->since_ms);
    if (!ordered->order.is_follower)
        key->stranded = -1;
    key->has_rows = true;
    key->has_followers |= ordered->order.is_follower;
    key->look_ms = MIN(key->look_ms, key->order.check_ms);
    if (ordered->order.is_follower && key_order_allows(&key->order, names.after, clock_steady_ms()))
        wake(followers, key);
}

/* All that the key has sent is finished. If its next follower is not stored, it may wait in Kafka
 * behind those of a key that stays blocked, where only a pass to the end finds it. */
static void fetch_if_dry(const struct followers *followers, const struct key *key)
{
    struct queue *queue = backlog_find_queue(followers->backlog, key->queue_id);
    struct key_row row = { key->id, key->order.done, INT64_MAX };
    if (queue && queue_overflow(queue)->count > 0 && queue->overflow_changes < 2 &&
        (!followers_next(followers->backlog, &row) || row.after > key->order.done))
        queue->overflow_changes++;
}

void followers_answer(struct followers *followers, const struct receipt *receipt)
{
    /* Half, so that receipts alone cannot cost a record its place. */
    if (receipt->done == ABSENT ||
        !has_room_for(followers, receipt->key_id, FOLLOWERS_KEYS_MAX / 2))
        return;
    struct key *key = key_of(followers, receipt->key_id);
    followers->instance->counters->followers_out_of_turn += receipt->done < receipt->after;
    if (receipt->done >= receipt->offset) {
        key->since_ms = instance_now_ms(followers->instance);
        key->stranded = -1;
    }
    key->is_stranded |= receipt->offset == key->stranded && receipt->done < receipt->after;
    key_order_answer(&key->order, receipt->offset, receipt->done, clock_steady_ms());
    if (receipt->done >= receipt->offset && key->order.unanswered == 0)
        fetch_if_dry(followers, key);
    wake(followers, key);
}

/* The row's queue, unless its record is done, or the store no longer has it. */
static struct queue *queue_of(const struct backlog *backlog, const struct key_row *row)
{
    struct queue *queue = backlog_find_queue(backlog, row->queue_id);
    const struct log *log = queue ? queue->log : NULL;
    return log && !offset_set_has(&log->account.done, row->offset) &&
                   (log->phase == LOG_INDEXING || offset_set_has(&log->stored, row->offset))
               ? queue
               : NULL;
}

struct queue *followers_next(const struct backlog *backlog, struct key_row *row)
{
    while (key_rows_next(backlog->instance->db, row)) {
        struct queue *queue = queue_of(backlog, row);
        if (queue && log_is_listed(queue->log))
            return queue;
    }
    return NULL;
}

bool followers_is_stranded(const struct followers *followers, const struct key_row *first)
{
    const struct key *key = g_hash_table_lookup(followers->keys, &first->key_id);
    return key && key->is_stranded && key->stranded == first->position &&
           key->stranded_offset != first->offset;
}

static int compare_ages(const void *first, const void *second)
{
    const struct blocked_key *a = first, *b = second;
    int64_t difference = a->since_ms != b->since_ms ? a->since_ms - b->since_ms : a->id - b->id;
    return (difference > 0) - (difference < 0);
}

static void add_if_blocked(void *id, void *pointer, void *all)
{
    const struct key *key = pointer;
    if (key && key->has_followers)
        g_array_append_vals(all, &(struct blocked_key){ key->id, key->since_ms }, 1);
}

GArray *followers_blocked_keys(const struct followers *followers, int64_t id)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct blocked_key));
    if (id != 0)
        add_if_blocked(NULL, g_hash_table_lookup(followers->keys, &id), all);
    else
        g_hash_table_foreach(followers->keys, add_if_blocked, all);
    g_array_sort(all, compare_ages);
    return all;
}

/* When a key is to have its next turn, if no news comes first. */
enum next_turn { TURN_NOW, TURN_SHORTLY, TURN_AT_TICK, TURN_AT_CHECK };

static enum next_turn send_follower(struct followers *followers, struct key *key,
                                    struct queue *queue, const struct key_row *row)
{
    struct route *route = queue->route;
    int64_t now_us = clock_steady_us();
    if (!key_order_allows(&key->order, row->after, now_us / 1000))
        return TURN_AT_CHECK;
    if (route->is_paused || !copies_may_send_any(queue->log) ||
        !copies_may_send(queue->log, row->offset) || route->backoff_until_ms > now_us / 1000 ||
        offset_set_has(&queue->log->resting, row->offset))
        return TURN_AT_TICK;
    deliveries_age_window(route, now_us);
    struct error cause;
    enum target_verdict verdict = target_judge(route->target, &cause);
    if (verdict == TARGET_WAIT || route_pace_wait_ms(route, now_us) > 0 ||
        !deliveries_have_room(followers->deliveries, route) ||
        progress_is_lagging(followers->progress))
        return TURN_SHORTLY;

    struct block block;
    const struct block_record *record =
        backlog_load_record(followers->backlog, key_row_span(row), row->offset, &block);
    bool is_sent = record && deliveries_send(followers->deliveries, queue, &block, record, verdict,
                                             cause.text);
    blocks_unload(&block);
    if (!is_sent)
        return TURN_AT_TICK;
    route_pace_take(route, now_us);
    key_order_take(&key->order, row->position, row->after, now_us / 1000);
    followers->instance->counters->followers_released++;
    return TURN_NOW;
}

static enum next_turn take_turn(struct followers *followers, struct key *key)
{
    struct db *db = followers->instance->db;
    struct key_row row = key_row_before(key->id);
    bool has_rows = false, has_followers = false, has_in_flight = false;
    enum next_turn next = TURN_AT_CHECK;
    for (int left = TURN_ROWS; key_rows_next(db, &row);) {
        struct queue *queue = queue_of(followers->backlog, &row);
        bool is_first = queue && !has_rows;
        has_rows |= queue != NULL;
        has_followers |= queue && row.after >= 0 && log_is_listed(queue->log);
        if (queue && offset_set_has(&queue->log->in_flight, row.offset)) {
            has_in_flight = true;
            continue;
        }
        if (!queue)
            key_rows_remove(db, &row);
        else if (row.after >= 0 && (next = send_follower(followers, key, queue, &row)) != TURN_NOW)
            break;
        has_in_flight |= next == TURN_NOW;
        if (queue && row.after >= 0) {
            key->stranded = is_first && key->order.checked == row.position ? row.position : -1;
            key->stranded_offset = row.offset;
            key->is_stranded = false;
            key->queue_id = queue->id;
        }
        if ((!queue || row.after >= 0) && --left == 0)
            return TURN_NOW;
    }
    if (!db_has_failed(db)) {
        key->has_rows = has_rows;
        key->has_followers = has_followers;
    }

    /* A send that fails brings no receipt. */
    if (next == TURN_NOW || (next == TURN_AT_CHECK && has_in_flight))
        return TURN_AT_TICK;
    return next;
}

static void run(void *context)
{
    struct followers *followers = context;
    if (!followers->backlog->routes->knows_pauses || !followers->may_release(followers->context))
        return;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (followers->ready.length > 0 && clock_steady_us() < deadline_us) {
        struct key *key = g_queue_pop_head(&followers->ready);
        enum next_turn next = take_turn(followers, key);
        key->is_queued = next <= TURN_SHORTLY;

        /* A key with no follower has no check, and is only looked at for rows to remove. */
        int64_t now_ms = clock_steady_ms(), check_ms = key->order.check_ms;
        key->look_ms = next != TURN_AT_CHECK ? 0
                       : check_ms > now_ms   ? check_ms
                                             : now_ms + KEY_CHECK_MS;
        if (next == TURN_SHORTLY && followers->later.length == 0)
            task_after(&followers->again, AGAIN_MS);
        if (key->is_queued)
            g_queue_push_tail(next == TURN_NOW ? &followers->ready : &followers->later, key);
    }
    if (backlog_commit(followers->backlog) == 0 && followers->ready.length > 0)
        task_soon(&followers->run);
}

static void again(void *context)
{
    struct followers *followers = context;
    while (followers->later.length > 0)
        g_queue_push_tail_link(&followers->ready, g_queue_pop_head_link(&followers->later));
    task_soon(&followers->run);
}

/* Returns whether the key is to be forgotten. */
static gboolean tend(void *id, void *pointer, void *followers)
{
    struct key *key = pointer;
    int64_t now_ms = clock_steady_ms();
    if (key->look_ms <= now_ms)
        wake(followers, key);
    return !key->has_rows && !key->is_queued && now_ms - key->used_ms > IDLE_LIFE_MS;
}

static void tick(void *context)
{
    struct followers *followers = context;
    g_hash_table_foreach_remove(followers->keys, tend, followers);
    task_soon(&followers->run);
    followers->is_ticking = g_hash_table_size(followers->keys) > 0;
    if (followers->is_ticking)
        task_after(&followers->tick, TICK_MS);
}

static void check_soon(void *id, void *pointer, void *unused)
{
    struct key *key = pointer;
    key->order.check_ms = MIN(key->order.check_ms, clock_steady_ms() + TAKEOVER_CHECK_MS);
    key->look_ms = 0;
}

void followers_take_over(struct followers *followers)
{
    followers->taken_ms = instance_now_ms(followers->instance);
    g_hash_table_foreach(followers->keys, check_soon, NULL);
}

struct followers *followers_new(struct backlog *backlog, const struct progress *progress,
                                struct deliveries *deliveries, bool (*may_release)(void *context),
                                void *context)
{
    struct followers *followers = g_new(struct followers, 1);
    *followers =
        (struct followers){ backlog->instance,
                            backlog,
                            progress,
                            deliveries,
                            may_release,
                            context,
                            g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free) };
    task_init(&followers->run, run, followers);
    task_init(&followers->again, again, followers);
    task_init(&followers->tick, tick, followers);
    for (int64_t id = 0; (id = key_rows_next_key(backlog->instance->db, id)) != 0;)
        key_of(followers, id)->has_rows = true;
    return followers;
}

void followers_free(struct followers *followers)
{
    task_stop(&followers->run);
    task_stop(&followers->again);
    task_stop(&followers->tick);
    g_queue_clear(&followers->ready);
    g_queue_clear(&followers->later);
    g_hash_table_unref(followers->keys);
    g_free(followers);
}
