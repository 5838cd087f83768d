#include "retry/overflow_scan.h"

/* A rest is longer than retry/overflow.c takes to look again. */
enum { TURN_MS = 1000, REST_MS = 120, SILENCE_MS = 10000 };

/* What is known of one queue's records in Kafka. */
struct wanted {
    int64_t queue_id;
    int64_t earliest_ms; /* Of those that it has yet to come to. */
    bool is_in_order;
};

struct overflow_scan {
    struct reader reader;
    struct intake *intake;
    struct log *log;
    overflow_visit *visit;
    void *context;
    struct offset_set stored; /* When it began. */
    GHashTable *wanted;       /* By the queue's id. */
    int64_t next, end;
    int64_t turn_ends_ms, rest_ends_ms, heard_ms;
    bool is_turn_over;
    const char *problem;
};

bool overflow_scan_covers(const struct overflow_scan *scan, int64_t offset)
{
    return !offset_set_has(&scan->stored, offset);
}

static struct partition *partition_of(struct overflow_scan *scan)
{
    struct partition *partition =
        intake_find(scan->intake, scan->reader.topic, scan->reader.partition);
    if (partition && partition->log == scan->log)
        return partition;
    scan->problem = "its partition has gone to another instance";
    return NULL;
}

static void look_at(struct overflow_scan *scan, struct partition *partition,
                    const struct record *record)
{
    struct queue *queue = intake_read(scan->intake, partition, record);
    struct wanted *wanted = queue ? g_hash_table_lookup(scan->wanted, &queue->id) : NULL;
    if (instance_check_store(scan->intake->instance) != 0)
        scan->problem = "the store cannot be read";
    if (!wanted || scan->problem)
        return;
    int64_t due_ms = intake_due_if_left(scan->intake, queue_overflow(queue));
    if (wanted->is_in_order)
        wanted->earliest_ms = due_ms;
    const struct overflowed found = { queue, record->offset, record->timestamp_ms, due_ms,
                                      scan->intake->arrival.bytes };
    scan->is_turn_over = !scan->visit(scan->context, &found);
}

static bool on_record(struct reader *reader, const struct record *record)
{
    struct overflow_scan *scan = reader->context;
    struct partition *partition = partition_of(scan);
    if (scan->is_turn_over || scan->problem || scan->next >= scan->end)
        return false;
    scan->heard_ms = clock_steady_ms();
    scan->next = record->offset + 1;
    if (record->offset < scan->end && overflow_scan_covers(scan, record->offset) &&
        !offset_set_has(&scan->log->account.done, record->offset))
        look_at(scan, partition, record);
    return true;
}

static void on_end(struct reader *reader, int64_t offset)
{
    struct overflow_scan *scan = reader->context;
    scan->next = MAX(scan->next, offset);
}

static void on_other_log(struct reader *reader)
{
    ((struct overflow_scan *)reader->context)->problem = "its topic has been created again";
}

static void on_batch_end(void *context)
{
}

static gboolean is_too_late(void *id, void *wanted, void *until_ms)
{
    return ((struct wanted *)wanted)->earliest_ms > *(int64_t *)until_ms;
}

int overflow_scan_step(struct overflow_scan *scan, int64_t until_ms, struct error *err)
{
    struct readers *readers = scan->intake->instance->readers;
    struct reader *reader = &scan->reader;
    int64_t now_ms = clock_steady_ms();
    g_hash_table_foreach_remove(scan->wanted, is_too_late, &until_ms);
    bool is_through = scan->next >= scan->end || g_hash_table_size(scan->wanted) == 0;
    if (!reader->readers)
        scan->heard_ms = now_ms;
    else if (now_ms - scan->heard_ms > SILENCE_MS)
        scan->problem = "the broker does not answer";
    if (!is_through)
        partition_of(scan);

    bool has_had_turn =
        now_ms > scan->turn_ends_ms && scan->heard_ms > scan->turn_ends_ms - TURN_MS;
    if (reader->readers && (is_through || scan->problem || scan->is_turn_over || has_had_turn)) {
        reader_stop(reader);
        scan->rest_ends_ms = now_ms + REST_MS;
    }
    if (scan->problem)
        return FAIL(err, "what waits in Kafka for room in the store cannot be read: %s",
                    scan->problem);
    if (!is_through && now_ms >= scan->rest_ends_ms &&
        !readers_find(readers, reader->topic, reader->partition)) {
        scan->is_turn_over = false;
        scan->turn_ends_ms = now_ms + TURN_MS;
        reader_start(reader, readers,
                     (struct read_position){ scan->next, scan->log->account.witness });
    }
    return is_through;
}

void overflow_scan_add(struct overflow_scan *scan, const struct queue *queue)
{
    const struct overflow_state *state = queue_overflow(queue);
    struct wanted *wanted = g_new(struct wanted, 1);
    *wanted = (struct wanted){ queue->id, state->earliest_ms, !state->is_out_of_order };
    g_hash_table_insert(scan->wanted, &wanted->queue_id, wanted);
    scan->next = MIN(scan->next, state->offset);
}

struct overflow_scan *overflow_scan_new(struct intake *intake, struct log *log, int64_t end,
                                        overflow_visit *visit, void *context)
{
    static const struct reader_events events = { on_record, on_end, on_other_log, on_batch_end };
    const struct account *account = &log->account;
    struct overflow_scan *scan = g_new(struct overflow_scan, 1);
    *scan = (struct overflow_scan){
        { account->topic, account->partition,
          config_adoption(intake->instance->config, account->topic) != NULL, &events, scan },
        intake,
        log,
        visit,
        context,
        .wanted = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .next = OFFSET_LIMIT,
        .end = MIN(end, log->read),
    };
    offset_set_merge(&scan->stored, &log->stored);
    return scan;
}

void overflow_scan_free(void *pointer)
{
    struct overflow_scan *scan = pointer;
    reader_stop(&scan->reader);
    offset_set_clear(&scan->stored);
    g_hash_table_unref(scan->wanted);
    g_free(scan);
}
