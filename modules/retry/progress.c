#include "retry/progress.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/reader.h"

enum {
    INTERVAL_MS = 50,
    ENTRIES_PER_WHOLE = 200,
    ENTRY_RUNS_MAX = 8000, /* Of each of its two sets: at most 600 kB of text in all. */
    SEND_AGAIN_MS = 250,
    READ_BACK_MS = 3000,
    UNREADABLE_AFTER_MS = 30000,
    LAG_MS = 100,
    LAG_MAX_MS = 10000, /* By then Kafka has replaced a leader that is gone, if it can. */
};

/* So that retention never takes the account of a log that is idle. */
#define WHOLE_LIFE_MS (12 * HOUR_MS)

struct progress {
    struct backlog *backlog;
    struct instance *instance;
    const struct progress_events *events;
    void *context;
    struct reader reader;
    GPtrArray *changed; /* Logs with news. */
    struct task tell, read_back;
    bool is_scheduled;
    int64_t told_ms;

    /* One round of entries is on its way at a time. It is written once all are acknowledged, and
     * caught up with once the reader has passed `last_offset`. */
    int sends;
    enum send_result result;
    int64_t asked, telling, written, caught_up; /* Tickets. */
    int64_t last_offset, awaited_offset;
    int64_t unwritten_since_ms, unread_since_ms; /* Or 0. */

    const char *problem;
    int64_t logged_ms;
};

struct entry_send {
    struct pending_send send;
    struct progress *progress;
    struct log *log; /* NULL for one that only marks the end. */
};

static void schedule(struct progress *progress)
{
    if (progress->sends > 0 || progress->is_scheduled)
        return;
    bool is_asked = progress->asked > progress->written;
    if (!is_asked && (progress->changed->len == 0 || progress->problem))
        return;
    int64_t interval_ms = progress->result != SEND_DONE ? SEND_AGAIN_MS
                          : is_asked                    ? 0
                                                        : INTERVAL_MS;
    progress->is_scheduled = true;
    task_after(&progress->tell, MAX(progress->told_ms + interval_ms - clock_steady_ms(), 0));
}

void progress_note(struct progress *progress, struct log *log)
{
    log->changes++;
    if (log->has_news)
        return;
    log->has_news = true;
    g_ptr_array_add(progress->changed, log);
    schedule(progress);
}

static void note_whole(struct progress *progress, struct log *log)
{
    log->needs_whole = true;
    progress_note(progress, log);
}

void progress_finish(struct progress *progress, struct log *log, int64_t from, int64_t to)
{
    if (!offset_set_add(&log->account.done, from, to))
        return;
    if (!log->needs_whole)
        offset_set_add(&log->new_done, from, to);
    progress_note(progress, log);
}

void progress_make_due(struct progress *progress, struct log *log, int64_t offset)
{
    offset_set_add(&log->account.early, offset, offset + 1);
    offset_set_add(&log->new_early, offset, offset + 1);
    progress_note(progress, log);
}

static void catch_up(struct progress *progress)
{
    task_stop(&progress->read_back);
    progress->caught_up = progress->written;
    progress->unread_since_ms = 0;
    progress->events->caught_up(progress->context);
}

static void give_up(struct progress *progress, const char *problem)
{
    progress->problem = problem;
    if (log_is_due(&progress->logged_ms))
        log_error("cannot use %s (%s), so a takeover repeats all that has overtaken a waiting "
                  "record; `retryd topics` prints how to create it, and retryd must be allowed to "
                  "read and write it",
                  progress->instance->config->progress_topic, problem);
    progress->written = progress->telling;
    catch_up(progress);
}

static void check_read_back(struct progress *progress)
{
    if (progress->caught_up < progress->written &&
        progress->reader.check.at.next > progress->awaited_offset)
        catch_up(progress);
}

/* The topic may have been created again, so its end is marked anew. */
static void on_not_read_back(void *context)
{
    struct progress *progress = context;
    if (progress->unread_since_ms == 0)
        progress->unread_since_ms = clock_steady_ms();
    if (clock_steady_ms() - progress->unread_since_ms < UNREADABLE_AFTER_MS)
        progress_ask(progress);
    else
        give_up(progress, "what is written there cannot be read");
}

static void on_sent(struct pending_send *send)
{
    g_autofree struct entry_send *entry = (struct entry_send *)send;
    struct progress *progress = entry->progress;
    if (send->result == SEND_DONE) {
        progress->last_offset = MAX(progress->last_offset, send->offset);
    } else {
        progress->result = send->result;
        progress->unread_since_ms = 0;
        if (entry->log)
            note_whole(progress, entry->log);
    }
    if (--progress->sends > 0)
        return;

    if (progress->result != SEND_FAILED)
        progress->unwritten_since_ms = 0;
    if (progress->result == SEND_DONE) {
        progress->problem = NULL;
        if (progress->written < progress->telling) {
            progress->written = progress->telling;
            progress->awaited_offset = progress->last_offset;
            task_after(&progress->read_back, READ_BACK_MS);
            check_read_back(progress);
        }
    } else if (progress->result != SEND_FAILED) {
        give_up(progress, send->problem);
    }
    schedule(progress);
}

static void send_entry(struct progress *progress, struct log *log, const char *key,
                       const char *value)
{
    struct record record = RECORD_INIT;
    record.topic = slice_of(progress->instance->config->progress_topic);
    record.partition = 0;
    record.key = slice_of(key);
    record.value = slice_of(value);
    struct entry_send *entry = g_new(struct entry_send, 1);
    *entry = (struct entry_send){ { .done = on_sent }, progress, log };
    progress->sends++;
    producer_send(progress->instance->producer, &record, false, &entry->send);
}

/* Owners follow one another on the same keys. Anyone else writes beside an owner, on its own. */
static void tell_log(struct progress *progress, struct log *log)
{
    const struct account *account = &log->account;
    bool is_whole = log->needs_whole || log->sequence >= ENTRIES_PER_WHOLE ||
                    log->told_as_owner != log->is_owned || log->whole_ms == 0;
    if (is_whole) {
        log->sequence = 0;
        log->whole_ms = clock_steady_ms();
    }
    const struct offset_set *done = is_whole ? &account->done : &log->new_done;
    const struct offset_set *early = is_whole ? &account->early : &log->new_early;
    struct progress_entry entry = { *account, log->writer, log->is_owned, log->holds };
    for (size_t first = 0; first == 0 || first < MAX(done->run_count, early->run_count);
         first += ENTRY_RUNS_MAX) {
        entry.account.done = offset_set_part(done, first, ENTRY_RUNS_MAX);
        entry.account.early = offset_set_part(early, first, ENTRY_RUNS_MAX);
        g_autofree char *value = progress_entry_format(&entry);
        g_autofree char *key =
            g_strdup_printf("%s/%d/%" PRId64 "/%" PRId64 "/%d", account->topic, account->partition,
                            account->lineage, log->is_owned ? 0 : log->writer, log->sequence++);
        send_entry(progress, log, key, value);
    }
    log->told_as_owner = log->is_owned;
    log->needs_whole = false;
    offset_set_clear(&log->new_done);
    offset_set_clear(&log->new_early);
}

static void tell(void *context)
{
    struct progress *progress = context;
    progress->is_scheduled = false;
    progress->told_ms = clock_steady_ms();
    progress->telling = progress->asked;
    progress->result = SEND_DONE;
    progress->last_offset = -1;
    for (guint i = 0; i < progress->changed->len; i++) {
        struct log *log = progress->changed->pdata[i];
        log->has_news = false;
        /* With no witness, nobody could tell which log it is about. */
        if (log->account.witness.offset >= 0)
            tell_log(progress, log);
    }
    g_ptr_array_set_size(progress->changed, 0);
    if (progress->sends == 0 && progress->telling > progress->written)
        send_entry(progress, NULL, "end", NULL);
    if (progress->sends == 0 || progress->problem)
        progress->unwritten_since_ms = 0;
    else if (progress->unwritten_since_ms == 0)
        progress->unwritten_since_ms = progress->told_ms;
}

int64_t progress_ask(struct progress *progress)
{
    progress->asked++;
    progress->is_scheduled = false;
    task_stop(&progress->tell);
    schedule(progress);
    return progress->asked;
}

bool progress_is_written(const struct progress *progress, int64_t ticket)
{
    return progress->written >= ticket;
}

bool progress_has_caught_up(const struct progress *progress, int64_t ticket)
{
    return progress->caught_up >= ticket;
}

bool progress_is_lagging(const struct progress *progress)
{
    int64_t lag_ms = clock_steady_ms() - progress->unwritten_since_ms;
    return progress->unwritten_since_ms != 0 && lag_ms > LAG_MS && lag_ms < LAG_MAX_MS;
}

bool progress_is_followed(const struct progress *progress)
{
    return progress->reader.has_ended;
}

const char *progress_problem(const struct progress *progress)
{
    return progress->problem;
}

static void merge_entry(struct progress *progress, const struct progress_entry *entry,
                        int64_t at_ms)
{
    const struct account *account = &entry->account;
    struct log *log =
        backlog_log(progress->backlog, account->topic, account->partition, account->lineage);
    if (!log)
        return;
    if (account_merge(&log->account, account)) {
        log->changes++;
        backlog_review(progress->backlog, log);
    }
    if (entry->is_owner)
        log->heard_ms = MAX(log->heard_ms, at_ms);
    if (entry->writer == log->writer)
        return;

    /* A former owner has written late, on keys that held this one's word. */
    if (entry->is_owner && log->is_owned)
        log->needs_whole = true;
    progress->events->heard(progress->context, log, entry, at_ms);
}

static bool on_record(struct reader *reader, const struct record *record)
{
    struct progress *progress = reader->context;
    progress->unread_since_ms = 0;
    if (!record->value.data)
        return true;
    struct progress_entry entry;
    if (progress_entry_parse(&entry, record->value))
        merge_entry(progress, &entry, MAX(record->timestamp_ms, 1));
    else if (log_is_due(&progress->logged_ms))
        log_warn("passing over records on %s that this version cannot read", reader->topic);
    progress_entry_clear(&entry);
    return true;
}

static void tell_wholes(struct progress *progress, int64_t before_ms)
{
    const GPtrArray *logs = progress->backlog->logs;
    for (guint i = 0; i < logs->len; i++) {
        struct log *log = logs->pdata[i];
        if (log->is_owned && log->whole_ms > 0 && (log->needs_whole || log->whole_ms < before_ms))
            note_whole(progress, log);
    }
}

static void on_other_log(struct reader *reader)
{
    tell_wholes(reader->context, NEVER);
    progress_start(reader->context);
}

static void on_batch_end(void *progress)
{
    check_read_back(progress);
}

void progress_start(struct progress *progress)
{
    reader_start(&progress->reader, progress->instance->readers, READ_POSITION_START);
}

void progress_sweep(struct progress *progress)
{
    tell_wholes(progress, clock_steady_ms() - WHOLE_LIFE_MS);
    if (progress->problem)
        progress_ask(progress);
}

struct progress *progress_new(struct backlog *backlog, const struct progress_events *events,
                              void *context)
{
    static const struct reader_events reader_events = { on_record, NULL, on_other_log,
                                                        on_batch_end };
    struct progress *progress = g_new(struct progress, 1);
    *progress = (struct progress){
        backlog,
        backlog->instance,
        events,
        context,
        { backlog->instance->config->progress_topic, 0, true, &reader_events, progress },
        g_ptr_array_new(),
    };
    task_init(&progress->tell, tell, progress);
    task_init(&progress->read_back, on_not_read_back, progress);
    return progress;
}

void progress_free(struct progress *progress)
{
    task_stop(&progress->tell);
    task_stop(&progress->read_back);
    g_ptr_array_unref(progress->changed);
    g_free(progress);
}
