#include "cluster/reader.h"

#include "base/log.h"
#include "io/loop.h"

/* The end of a partition shows only after a fetch has waited in vain, and a seek starts that anew.
 */
enum { CHECK_GAP_MS = 1000 };

struct readers {
    struct consumer *consumer;
    const struct consumer_events *group;
    void *group_context;
    bool is_accepted;
    GPtrArray *all;
    struct reader *last; /* The one that got the last event. */
    bool is_in_batch;
    int64_t checked_ms, missing_logged_ms;
};

static struct partition_offset fetch_start(const struct reader *reader)
{
    int64_t offset = reader->check.fetching;
    return (struct partition_offset){ reader->topic, reader->partition, offset > 0 ? offset : -1 };
}

static void seek(struct reader *reader)
{
    struct partition_offset start = fetch_start(reader);
    consumer_seek(reader->readers->consumer, &start);
}

static void end_batch(void *context)
{
    struct readers *readers = context;
    bool was_in_batch = readers->is_in_batch;
    readers->is_in_batch = false;
    if (was_in_batch)
        readers->last->events->batch_end(readers->last->context);
}

static bool reads(const struct reader *reader, const char *topic, int64_t partition)
{
    return reader && reader->partition == partition && g_str_equal(reader->topic, topic);
}

/* The reader that an event is for, as part of a batch; NULL if it is paused or there is none. */
static struct reader *enter(struct readers *readers, const char *topic, int64_t partition)
{
    /* Records come in long runs from one partition. */
    struct reader *reader = readers->last;
    for (guint i = 0; !reads(reader, topic, partition); i++) {
        if (i == readers->all->len)
            return NULL;
        reader = readers->all->pdata[i];
    }
    if (readers->last &&
        (readers->last->context != reader->context || readers->last->events != reader->events))
        end_batch(readers);
    if (reader->is_paused)
        return NULL;
    readers->last = reader;
    readers->is_in_batch = true;
    reader->is_missing = false;
    return reader;
}

/* Only a jump needs to know where the log starts. */
static int64_t low_if_jumped(const struct reader *reader, int64_t offset)
{
    return offset > reader->check.fetching ? reader_low_offset(reader) : -1;
}

/* Only the log's start tells deleted records from a transaction's gap, and a fetch that fails makes
 * librdkafka forget it. So a jump without it is read once more. */
static bool reads_jump_again(struct reader *reader, int64_t offset)
{
    if (offset <= reader->check.fetching)
        return false;
    bool lacked_start = reader->lacks_start;
    reader->lacks_start = reader_low_offset(reader) < 0;
    if (!reader->lacks_start || lacked_start)
        return false;
    seek(reader);
    return true;
}

/* Returns whether to take what came. */
static bool follow_verdict(struct reader *reader, enum log_verdict verdict)
{
    if (verdict == LOG_SEEK) {
        seek(reader);
    } else if (verdict == LOG_OTHER) {
        log_warn("%s [%d] is not the log that was read before; reading it from its beginning",
                 reader->topic, reader->partition);
        reader_pause(reader);
        reader->events->other_log(reader);
    }
    return verdict == LOG_NEW;
}

/* The client tells of the end only when a fetch brings nothing, and on a busy partition none does.
 * So each time that it reaches the end last seen, it looks whether it is still gaining. */
static void look_for_end(struct reader *reader, int64_t next)
{
    int64_t end = reader->has_ended || next < reader->seen_end ? -1 : reader_high_offset(reader);
    if (end < 0)
        return;
    reader->has_ended = next >= end || end - next >= reader->seen_gap;
    reader->seen_end = end;
    reader->seen_gap = end - next;
}

static void on_record(void *context, const struct record *record)
{
    struct reader *reader = enter(context, record->topic.data, record->partition);
    if (!reader || reads_jump_again(reader, record->offset))
        return;
    const struct witness_record seen = { record->offset, record->problem
                                                             ? UNKNOWN_FINGERPRINT
                                                             : record_fingerprint(record) };
    if (!follow_verdict(reader, log_check_record(&reader->check, seen, record->timestamp_ms,
                                                 low_if_jumped(reader, record->offset))))
        return;
    if (reader->events->record(reader, record)) {
        log_check_advance(&reader->check, seen);
        look_for_end(reader, record->offset + 1);
    } else {
        reader_pause(reader);
    }
}

static void on_end(void *context, const struct partition_offset *end)
{
    struct reader *reader = enter(context, end->topic, end->partition);
    if (!reader || reads_jump_again(reader, end->offset) ||
        !follow_verdict(
            reader, log_check_end(&reader->check, end->offset, low_if_jumped(reader, end->offset))))
        return;
    reader->has_ended = true;
    if (reader->events->end)
        reader->events->end(reader, end->offset);
    if (!reader->is_paused && reader->check.at.witness.offset >= 0)
        reader->check.at.next = MAX(reader->check.at.next, end->offset);
}

static void on_missing(void *context, const char *topic)
{
    struct readers *readers = context;
    if (log_is_due(&readers->missing_logged_ms))
        log_warn("topic %s, or a partition of it, does not exist", topic);
    for (guint i = 0; i < readers->all->len; i++) {
        struct reader *reader = readers->all->pdata[i];
        if (!g_str_equal(reader->topic, topic) || !enter(readers, topic, reader->partition))
            continue;
        reader->is_missing = true;

        /* It may come back as another log, which only a check shows. */
        if (reader->check.phase == LOG_FLOWING && reader->check.at.next > 0) {
            log_check_begin(&reader->check);
            seek(reader);
        }
    }
}

static void stop_all(struct readers *readers)
{
    end_batch(readers);
    for (guint i = 0; i < readers->all->len; i++)
        ((struct reader *)readers->all->pdata[i])->readers = NULL;
    g_ptr_array_set_size(readers->all, 0);
    readers->last = NULL;
    readers->is_accepted = false;
}

/* An assignment can follow another with no revocation between. */
static void on_assigned(void *context, const struct partition_offset *partitions, size_t count)
{
    struct readers *readers = context;
    stop_all(readers);
    readers->group->assigned(readers->group_context, partitions, count);
}

static void on_revoked(void *context, bool is_lost)
{
    const struct readers *readers = context;
    readers->group->revoked(readers->group_context, is_lost);
}

static void on_commit_done(void *context, enum commit_result result, const char *problem)
{
    const struct readers *readers = context;
    readers->group->commit_done(readers->group_context, result, problem);
}

static void on_committed(void *context, const struct partition_offset *partitions, size_t count,
                         const char *problem)
{
    const struct readers *readers = context;
    readers->group->committed(readers->group_context, partitions, count, problem);
}

struct readers *readers_open(const struct config *config, const struct consumer_events *group,
                             void *group_context, struct error *err)
{
    static const struct consumer_events events = { on_record,      on_end,      end_batch,
                                                   on_missing,     on_assigned, on_revoked,
                                                   on_commit_done, on_committed };
    struct readers *readers = g_new(struct readers, 1);
    *readers = (struct readers){ .group = group,
                                 .group_context = group_context,
                                 .all = g_ptr_array_new() };
    readers->consumer = consumer_open(config, &events, readers, err);
    if (readers->consumer)
        return readers;
    readers_close(readers);
    return NULL;
}

void readers_close(struct readers *readers)
{
    if (!readers)
        return;
    consumer_close(readers->consumer);
    g_ptr_array_unref(readers->all);
    g_free(readers);
}

struct consumer *readers_consumer(const struct readers *readers)
{
    return readers->consumer;
}

const struct reader *readers_find(const struct readers *readers, const char *topic,
                                  int32_t partition)
{
    for (guint i = 0; i < readers->all->len; i++) {
        if (reads(readers->all->pdata[i], topic, partition))
            return readers->all->pdata[i];
    }
    return NULL;
}

void readers_sweep(struct readers *readers)
{
    if (clock_steady_ms() - readers->checked_ms < CHECK_GAP_MS)
        return;
    readers->checked_ms = clock_steady_ms();
    for (guint i = 0; i < readers->all->len; i++) {
        struct reader *reader = readers->all->pdata[i];
        if (!reader->is_paused && !reader->is_unchecked &&
            log_check_is_due(&reader->check, reader_low_offset(reader))) {
            log_check_begin(&reader->check);
            seek(reader);
        }
    }
}

void readers_accept(struct readers *readers)
{
    struct partition_offset *starts = g_new(struct partition_offset, readers->all->len + 1);
    for (guint i = 0; i < readers->all->len; i++)
        starts[i] = fetch_start(readers->all->pdata[i]);
    readers->is_accepted = true;
    consumer_accept(readers->consumer, starts, readers->all->len);
    g_free(starts);
}

void readers_give_up(struct readers *readers)
{
    stop_all(readers);
    consumer_give_up(readers->consumer);
}

void reader_start(struct reader *reader, struct readers *readers, struct read_position at)
{
    bool is_new = !reader->readers;
    reader->readers = readers;
    reader->is_paused = reader->has_ended = false;
    reader->seen_end = 0;
    reader->seen_gap = INT64_MAX;
    log_check_init(&reader->check, at, reader->may_be_compacted);
    if (is_new)
        g_ptr_array_add(readers->all, reader);

    struct partition_offset start = fetch_start(reader);
    if (is_new && !readers->group)
        consumer_follow(readers->consumer, &start);
    else if (!readers->group || readers->is_accepted)
        consumer_seek(readers->consumer, &start);
}

void reader_check(struct reader *reader)
{
    if (reader->readers && !reader->is_paused && reader->check.phase == LOG_FLOWING) {
        log_check_begin(&reader->check);
        seek(reader);
    }
}

void reader_pause(struct reader *reader)
{
    reader->is_paused = true;
    consumer_pause(reader->readers->consumer, reader->topic, reader->partition);
}

void reader_skip(struct reader *reader, int64_t next)
{
    if (log_check_skip(&reader->check, next) && !reader->is_paused)
        seek(reader);
}

void reader_stop(struct reader *reader)
{
    struct readers *readers = reader->readers;
    if (!readers)
        return;
    if (readers->last == reader) {
        end_batch(readers);
        readers->last = NULL;
    }

    /* A pause would outlive it. */
    if (reader->is_paused)
        seek(reader);
    consumer_unfollow(readers->consumer, reader->topic, reader->partition);
    g_ptr_array_remove(readers->all, reader);
    reader->readers = NULL;
}

int64_t reader_low_offset(const struct reader *reader)
{
    int64_t low = -1, high = -1;
    if (reader->readers)
        consumer_watermarks(reader->readers->consumer, reader->topic, reader->partition, &low,
                            &high);
    return low;
}

int64_t reader_high_offset(const struct reader *reader)
{
    int64_t low = -1, high = -1;
    if (reader->readers)
        consumer_watermarks(reader->readers->consumer, reader->topic, reader->partition, &low,
                            &high);
    return high;
}

bool reader_has_reached(const struct reader *reader, int64_t offset)
{
    const struct log_check *check = &reader->check;
    return check->at.next >= offset ||
           (check->at.witness.offset < 0 && !reader->is_paused && check->fetching >= offset);
}

int64_t reader_unread(const struct reader *reader)
{
    const struct log_check *check = &reader->check;
    int64_t next =
        reader->is_paused || check->at.witness.offset >= 0 ? check->at.next : check->fetching;
    return MAX(reader_high_offset(reader) - MAX(reader_low_offset(reader), next), 0);
}
