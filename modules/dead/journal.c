#include "dead/journal.h"

#include "base/counters.h"
#include "base/log.h"
#include "dead/trim.h"
#include "io/loop.h"
#include "io/producer.h"
#include "retry/intake.h"
#include "retry/release.h"
#include "store/dead.h"
#include "store/decisions.h"
#include "wire/outgoing.h"

enum { RESUME_MS = 1000, NOTE_CURRENT_MS = 60000 };

/* Kafka keeps a tombstone for a day by default. A store that may have missed one starts over. */
#define AWAY_MAX_MS (20 * HOUR_MS)

/* One partition of either topic. */
struct feed {
    const char *topic;
    int32_t partition;
    bool is_state;
    struct bookmark now, saved;
    int64_t proved; /* The position when the anchor was found intact, since the last sweep. */
    bool is_dirty, is_held, has_ended;
};

/* A decision on its way out and back. */
struct write {
    struct pending_send send;
    struct journal *journal;
    journal_callback *callback;
    void *context;
};

struct journal {
    struct instance *instance;
    struct consumer *consumer;
    struct tidy *tidy;
    GPtrArray *state_feeds, *dead_feeds;
    GQueue writes; /* Acknowledged, and not yet read back. */
    bool is_started, is_current, has_cancels, is_full;
    bool is_in_batch, saw_pause;
    int64_t room_bytes; /* For dead letters, counted down during a batch. */
    int64_t noted_ms, logged_ms;
    struct task resume;
};

static struct partition_offset start_of(struct feed *feed)
{
    int64_t offset = bookmark_resume(&feed->saved);
    feed->now = feed->saved;
    return (struct partition_offset){ feed->topic, feed->partition, offset > 0 ? offset : -1 };
}

/* Follows the partitions that are new. The first is asked for blindly, which fetches metadata. */
static void discover(struct journal *journal, bool is_state)
{
    struct instance *instance = journal->instance;
    GPtrArray *feeds = is_state ? journal->state_feeds : journal->dead_feeds;
    const char *topic =
        is_state ? instance->config->state_topic : instance->config->dead_letter_topic;
    while (feeds->len == 0 ||
           consumer_knows_partition(journal->consumer, topic, (int32_t)feeds->len)) {
        struct bookmark saved = bookmarks_get(instance->db, topic, (int32_t)feeds->len);
        if (instance_check_store(instance) != 0)
            return;
        saved.is_audited = !is_state; /* Trimming relies on it. */
        struct feed *feed = g_new(struct feed, 1);
        *feed = (struct feed){ topic, (int32_t)feeds->len, is_state, .saved = saved };
        g_ptr_array_add(feeds, feed);
        struct partition_offset start = start_of(feed);
        consumer_follow(journal->consumer, &start);
    }
}

static void become_current(struct journal *journal)
{
    journal->is_current = true;
    db_enforce_size(journal->instance->db, true);
    instance_check_store(journal->instance);
    discover(journal, false);
    release_sweep(journal->instance->release);
}

static void hold(struct journal *journal, struct feed *feed)
{
    feed->is_held = true;
    if (!feed->is_state)
        feed->has_ended = false;
    consumer_pause(journal->consumer, feed->topic, feed->partition);
    task_after(&journal->resume, RESUME_MS);
}

static int64_t dead_room_bytes(struct instance *instance)
{
    struct db_usage usage = db_usage(instance->db);
    int64_t share_bytes = (usage.used_bytes + usage.room_bytes) / 2;
    return MIN(share_bytes - dead_totals(instance->db).bytes, intake_room_bytes(instance));
}

static void resume_feeds(struct journal *journal, const GPtrArray *feeds)
{
    for (guint i = 0; i < feeds->len; i++) {
        struct feed *feed = feeds->pdata[i];
        if (feed->is_held) {
            feed->is_held = false;
            struct partition_offset start = start_of(feed);
            consumer_seek(journal->consumer, &start);
        }
    }
}

static void resume(void *context)
{
    struct journal *journal = context;
    resume_feeds(journal, journal->state_feeds);
    journal->is_full = journal->is_full && dead_room_bytes(journal->instance) <= 0;
    if (instance_check_store(journal->instance) != 0 || journal->is_full)
        task_after(&journal->resume, RESUME_MS);
    else
        resume_feeds(journal, journal->dead_feeds);
}

static void finish_write(struct write *write, const char *problem)
{
    write->callback(write->context, problem);
    g_free(write);
}

static bool is_read_back(const struct write *write)
{
    const GPtrArray *feeds = write->journal->state_feeds;
    guint partition = (guint)write->send.partition;
    return partition < feeds->len &&
           ((struct feed *)feeds->pdata[partition])->saved.position > write->send.offset;
}

static void on_sent(struct pending_send *send)
{
    struct write *write = (struct write *)send;
    if (send->result == SEND_DONE && !is_read_back(write))
        g_queue_push_tail(&write->journal->writes, write);
    else
        finish_write(write, send->result == SEND_DONE ? NULL : send->problem);
}

void journal_decide(struct journal *journal, enum decision_kind kind, const char *name,
                    json_t *value, journal_callback *callback, void *context)
{
    g_autofree char *key = decision_key(kind, name);
    g_autofree char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    json_decref(value);

    struct record record = RECORD_INIT;
    record.topic = slice_of(journal->instance->config->state_topic);
    record.key = slice_of(key);
    record.value = slice_of(text);
    struct write *write = g_new(struct write, 1);
    *write = (struct write){ { .done = on_sent }, journal, callback, context };
    producer_send(journal->instance->producer, &record, false, &write->send);
}

static void apply_decision(struct journal *journal, const struct record *record)
{
    struct db *db = journal->instance->db;
    g_autofree char *key = slice_to_text(record->key);
    const char *name = NULL;
    enum decision_kind kind = decision_split_key(key, &name);
    struct record_location where;
    json_auto_t *value = record->value.data ? decision_parse(record->value, &where) : NULL;
    if (kind == DECISION_UNKNOWN || (record->value.data && !value)) {
        if (log_is_due(&journal->logged_ms))
            log_warn("passing over records on %s that this version cannot read",
                     record->topic.data);
        return;
    }

    if (value)
        decisions_put(db, kind, name, record->value, &where);
    else
        decisions_remove(db, kind, name);
    /* A tombstone too: compaction may have left nothing else for a store that was behind. */
    if (kind == DECISION_RESOLVED)
        dead_remove(db, name);
    journal->has_cancels |= kind == DECISION_CANCEL;
    journal->saw_pause |= kind == DECISION_PAUSE;
}

static void index_dead_letter(struct journal *journal, const struct record *record)
{
    struct instance *instance = journal->instance;
    int64_t at_ms =
        record->timestamp_ms == ABSENT ? instance_now_ms(instance) : record->timestamp_ms;
    struct wrapper wrapper;
    struct error err;
    bool is_whole = wrapper_decode(&wrapper, record->value, &err) == 0;
    if (!is_whole) {
        error_wrap(&err, "it is on the dead-letter topic, but is not a RetryWrapper");
        wrapper_clear(&wrapper);
        wrapper_init_malformed(&wrapper, record, err.text, at_ms);
    } else if (wrapper.id.size == 0) {
        wrapper_name_after(&wrapper, record);
        is_whole = false;
    }
    g_autoptr(GString) rewritten = is_whole ? NULL : g_string_new(NULL);
    if (rewritten)
        wrapper_encode(&wrapper, rewritten);

    g_autofree char *name = decision_dead_letter_name(&wrapper);
    struct slice bytes = rewritten ? slice_of_string(rewritten) : record->value;
    const struct record_location where = { record->topic.data, record->partition, record->offset };
    bool is_new = dead_add(instance->db, name, &wrapper, bytes, &where, at_ms);
    if (is_new)
        journal->room_bytes -= (int64_t)bytes.size + KIB;
    if (is_new && at_ms >= instance->started_ms)
        counters_tally(instance->counters, wrapper.original.topic, wrapper.group)->dead++;
    wrapper_clear(&wrapper);
}

static struct feed *feed_of(const struct journal *journal, const char *topic, int64_t partition)
{
    bool is_state = g_str_equal(topic, journal->instance->config->state_topic);
    const GPtrArray *feeds = is_state ? journal->state_feeds : journal->dead_feeds;
    struct feed *feed = partition < feeds->len ? feeds->pdata[partition] : NULL;
    return feed && !feed->is_held ? feed : NULL;
}

static void begin_change(struct journal *journal, struct feed *feed)
{
    if (!journal->is_in_batch) {
        db_begin(journal->instance->db);
        journal->room_bytes = ABSENT;
    }
    journal->is_in_batch = feed->is_dirty = true;
}

/* Returns whether to go on with what came. */
static bool follow_verdict(struct journal *journal, struct feed *feed, struct bookmark before,
                           enum bookmark_verdict verdict)
{
    if (before.is_resuming && !feed->now.is_resuming)
        feed->proved = before.position;
    bool has_moved = feed->now.anchor.offset != before.anchor.offset;
    if (verdict == BOOKMARK_OTHER_LOG) {
        log_warn("%s [%d] is not the log that was read before; reading it from its beginning",
                 feed->topic, feed->partition);
        begin_change(journal, feed);
        feed->now = BOOKMARK_AT(0);
        feed->now.is_audited = !feed->is_state;
        feed->proved = 0;
        if (!feed->is_state) {
            dead_detach(journal->instance->db, feed->partition);
            tidy_forget(journal->tidy);
        }
    }
    if (verdict == BOOKMARK_OTHER_LOG || verdict == BOOKMARK_DOUBT)
        hold(journal, feed);
    if (verdict == BOOKMARK_DOUBT && has_moved)
        task_soon(&journal->resume);
    if (verdict == BOOKMARK_NEW || has_moved)
        begin_change(journal, feed);
    return verdict == BOOKMARK_NEW;
}

static bool has_room(struct journal *journal, struct feed *feed)
{
    if (journal->room_bytes == ABSENT)
        journal->room_bytes = dead_room_bytes(journal->instance);
    if (journal->room_bytes > 0)
        return true;
    if (log_is_due(&journal->logged_ms))
        log_warn("dead letters have used their half of the store; further ones stay on %s and are "
                 "listed as others are resolved",
                 feed->topic);
    journal->is_full = true;
    hold(journal, feed);
    return false;
}

static void on_record(void *context, const struct record *record)
{
    struct journal *journal = context;
    struct feed *feed = feed_of(journal, record->topic.data, record->partition);
    if (!feed)
        return;
    struct anchor anchor = { record->offset, record_fingerprint(record) };
    struct bookmark before = feed->now;
    enum bookmark_verdict verdict = bookmark_judge_record(&feed->now, anchor);
    /* After a restart the anchor can be far behind, and no new record may come to move it. */
    if (verdict == BOOKMARK_SEEN && anchor.offset > feed->now.latest.offset && before.is_audited)
        feed->now.latest = feed->saved.latest = anchor;
    if (!follow_verdict(journal, feed, before, verdict))
        return;

    if (feed->is_state)
        apply_decision(journal, record);
    else if (has_room(journal, feed))
        index_dead_letter(journal, record);
    else
        return;
    bookmark_advance(&feed->now, anchor);
}

static void on_end(void *context, const struct partition_offset *end)
{
    struct journal *journal = context;
    struct feed *feed = feed_of(journal, end->topic, end->partition);
    if (!feed)
        return;
    struct bookmark before = feed->now;
    if (follow_verdict(journal, feed, before, bookmark_judge_end(&feed->now, end->offset)))
        feed->now.position = end->offset;
    if (!feed->is_held)
        feed->has_ended = true;
}

static void commit_batch(struct journal *journal)
{
    struct instance *instance = journal->instance;
    g_autoptr(GPtrArray) feeds = g_ptr_array_new();
    g_ptr_array_extend(feeds, journal->state_feeds, NULL, NULL);
    g_ptr_array_extend(feeds, journal->dead_feeds, NULL, NULL);
    for (guint i = 0; i < feeds->len; i++) {
        const struct feed *feed = feeds->pdata[i];
        if (feed->is_dirty)
            bookmarks_put(instance->db, feed->topic, feed->partition, feed->now);
    }

    struct error err;
    bool has_failed = db_commit(instance->db, &err) != 0;
    if (has_failed)
        instance_store_failed(instance, &err);
    for (guint i = 0; i < feeds->len; i++) {
        struct feed *feed = feeds->pdata[i];
        if (feed->is_dirty && has_failed) {
            feed->has_ended = false;
            hold(journal, feed);
        } else {
            feed->saved = feed->now;
        }
        feed->is_dirty = false;
    }
    journal->is_in_batch = false;
    if (journal->saw_pause)
        targets_reload(instance->targets);
    journal->saw_pause = false;
}

static bool have_ended(const GPtrArray *feeds)
{
    for (guint i = 0; i < feeds->len; i++) {
        if (!((struct feed *)feeds->pdata[i])->has_ended)
            return false;
    }
    return feeds->len > 0;
}

static void on_batch_end(void *context)
{
    struct journal *journal = context;
    if (journal->is_in_batch)
        commit_batch(journal);
    while (journal->writes.head && is_read_back(journal->writes.head->data))
        finish_write(g_queue_pop_head(&journal->writes), NULL);

    /* Something has come, so the number of partitions may be known by now. */
    if (journal->is_started)
        discover(journal, !journal->is_current);
    if (!journal->is_current && have_ended(journal->state_feeds))
        become_current(journal);
}

static void on_missing(void *context, const char *topic)
{
    struct journal *journal = context;
    bool is_state = g_str_equal(topic, journal->instance->config->state_topic);
    const GPtrArray *feeds = is_state ? journal->state_feeds : journal->dead_feeds;
    for (guint i = 0; i < feeds->len; i++) {
        struct feed *feed = feeds->pdata[i];
        /* It may come back as another log, which only reading from the bookmark again shows. */
        if (feed->now.position > 0 && !feed->now.is_resuming)
            hold(journal, feed);
    }

    /* With no topic there is nothing to wait for. */
    struct feed *first = feed_of(journal, topic, 0);
    if (first && first->now.position == 0)
        first->has_ended = true;
}

void journal_start(struct journal *journal)
{
    journal->is_started = true;
    discover(journal, true);
}

/* A current librdkafka goes on silently in a topic that was made again. Reading the anchor
 * once more shows that. */
static void check_anchors(struct journal *journal, const GPtrArray *feeds)
{
    for (guint i = 0; i < feeds->len; i++) {
        struct feed *feed = feeds->pdata[i];
        int64_t low = 0, high = 0;
        consumer_watermarks(journal->consumer, feed->topic, feed->partition, &low, &high);
        if (!feed->is_held && !feed->now.is_resuming && feed->saved.position > MAX(low, 0)) {
            struct partition_offset start = start_of(feed);
            consumer_seek(journal->consumer, &start);
        }
    }
}

void journal_sweep(struct journal *journal)
{
    struct instance *instance = journal->instance;
    if (!journal->is_current)
        return;
    discover(journal, true);
    bool has_cancels = decisions_has_any(instance->db, DECISION_CANCEL);
    if (instance_check_store(instance) == 0)
        journal->has_cancels = has_cancels;

    int64_t now_ms = instance_now_ms(instance);
    if (now_ms - journal->noted_ms > NOTE_CURRENT_MS && group_is_member(instance->group)) {
        db_set_counter(instance->db, "state_read_at_ms", journal->noted_ms = now_ms);
        instance_check_store(instance);
    }

    struct tidy_partition *partitions = g_new(struct tidy_partition, journal->dead_feeds->len + 1);
    for (guint i = 0; i < journal->dead_feeds->len; i++) {
        struct feed *feed = journal->dead_feeds->pdata[i];
        int64_t high = 0;
        consumer_watermarks(journal->consumer, feed->topic, feed->partition, &partitions[i].low,
                            &high);
        partitions[i].indexed = MIN(feed->proved, feed->saved.position);
        feed->proved = 0;
    }
    tidy_run(journal->tidy, partitions, journal->dead_feeds->len);
    g_free(partitions);
    check_anchors(journal, journal->state_feeds);
    check_anchors(journal, journal->dead_feeds);
}

bool journal_is_current(const struct journal *journal)
{
    return journal->is_current;
}

/* ABSENT until the broker has answered for the partition. */
static int64_t records_left(const struct journal *journal, const struct feed *feed)
{
    int64_t low = 0, high = 0;
    consumer_watermarks(journal->consumer, feed->topic, feed->partition, &low, &high);
    return high < 0 ? ABSENT : MAX(high - MAX(low, feed->saved.position), 0);
}

int64_t journal_unindexed(struct journal *journal)
{
    int64_t count = 0;
    for (guint i = 0; i < journal->dead_feeds->len; i++) {
        int64_t left = records_left(journal, journal->dead_feeds->pdata[i]);
        count += MAX(left, 0);
    }
    return count;
}

bool journal_is_full(const struct journal *journal)
{
    return journal->is_full;
}

bool journal_is_behind(struct journal *journal)
{
    for (guint i = 0; i < journal->dead_feeds->len; i++) {
        const struct feed *feed = journal->dead_feeds->pdata[i];
        if (!feed->has_ended && records_left(journal, feed) != 0)
            return true;
    }
    return false;
}

bool journal_is_cancelled(struct journal *journal, const struct wrapper *wrapper)
{
    if (!journal->has_cancels)
        return false;
    g_autofree char *name = decision_attempt_name(wrapper);
    return decisions_has(journal->instance->db, DECISION_CANCEL, name);
}

static int start_over_if_long_away(struct db *db, struct error *err)
{
    int64_t read_at_ms = db_counter(db, "state_read_at_ms");
    if (read_at_ms != 0 && clock_system_ms() - read_at_ms > AWAY_MAX_MS) {
        log_info("the store was last used too long ago to trust its dead letters; indexing again");
        db_begin(db);
        dead_forget_all(db);
        decisions_forget_all(db);
        db_set_counter(db, "state_read_at_ms", 0);
    }
    return db_commit(db, err);
}

struct journal *journal_open(struct instance *instance, struct error *err)
{
    static const struct consumer_events events = { on_record, on_end, on_batch_end, on_missing };
    struct journal *journal = g_new0(struct journal, 1);
    journal->instance = instance;
    journal->state_feeds = g_ptr_array_new_with_free_func(g_free);
    journal->dead_feeds = g_ptr_array_new_with_free_func(g_free);
    journal->has_cancels = decisions_has_any(instance->db, DECISION_CANCEL);
    journal->tidy = tidy_new(instance);
    task_init(&journal->resume, resume, journal);

    /* Nothing is released until the decisions are read, so a full store must not refuse them. */
    db_enforce_size(instance->db, false);
    if (start_over_if_long_away(instance->db, err) == 0)
        journal->consumer = consumer_open(instance->config, &events, journal, err);
    if (journal->consumer)
        return journal;
    journal_close(journal);
    return NULL;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    while (journal->writes.head)
        finish_write(g_queue_pop_head(&journal->writes), "retryd is stopping");
    task_stop(&journal->resume);
    consumer_close(journal->consumer);
    tidy_free(journal->tidy);
    g_ptr_array_unref(journal->dead_feeds);
    g_ptr_array_unref(journal->state_feeds);
    g_free(journal);
}
