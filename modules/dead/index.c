#include "dead/index.h"

#include "base/counters.h"
#include "base/log.h"
#include "store/dead.h"
#include "wire/outgoing.h"

static int64_t room_bytes(struct db *db)
{
    struct db_usage usage = db_usage(db);
    int64_t store_bytes = usage.used_bytes + usage.room_bytes;
    return MIN(store_bytes / 2 - dead_totals(db).bytes, usage.room_bytes - store_bytes / 4);
}

static bool has_room(struct dead_index *index)
{
    if (index->room_bytes == ABSENT)
        index->room_bytes = room_bytes(index->follower.instance->db);
    if (index->room_bytes > 0)
        return true;
    if (log_is_due(&index->logged_ms))
        log_warn("dead letters have used their half of the store; further ones stay on %s and are "
                 "listed as others are resolved",
                 index->follower.topic);
    index->is_full = true;
    return false;
}

static bool on_record(void *context, const struct record *record, bool follows_gap)
{
    struct dead_index *index = context;
    struct instance *instance = index->follower.instance;
    if (!has_room(index))
        return false;

    /* Every instance must find the same time, so a record without one counts as the oldest. */
    int64_t first_ms = record_header_number(record, DIED_AT_HEADER);
    int64_t written_ms = MAX(record->timestamp_ms, 1);
    const struct record_location death = { record->topic.data, record->partition, record->offset,
                                           first_ms > 0 ? first_ms : written_ms };
    struct wrapper wrapper;
    struct error err;
    bool is_whole = wrapper_decode(&wrapper, record->value, &err) == 0 && !record->problem;
    if (!is_whole) {
        if (record->problem)
            error_format(&err, "%s", record->problem);
        else
            error_wrap(&err, "it is on the dead-letter topic, but is not a RetryWrapper");
        wrapper_clear(&wrapper);
        wrapper_init_malformed(&wrapper, record, err.text, death.timestamp_ms);
    } else if (wrapper.id.size == 0) {
        wrapper_name_after(&wrapper, record);
        is_whole = false;
    }
    g_autoptr(GString) rewritten = is_whole ? NULL : g_string_new(NULL);
    if (rewritten)
        wrapper_encode(&wrapper, rewritten);

    g_autofree char *name = decision_dead_letter_name(&wrapper);
    struct slice bytes = rewritten ? slice_of_string(rewritten) : record->value;
    if (dead_add(instance->db, name, &wrapper, bytes, &death, first_ms > 0 ? written_ms : 0)) {
        index->room_bytes -= (int64_t)bytes.size + KIB;
        if (death.timestamp_ms >= instance->started_ms)
            counters_tally(instance->counters, wrapper.original.topic, wrapper.group,
                           wrapper_target(&wrapper))
                ->dead++;
    }
    wrapper_clear(&wrapper);
    return true;
}

static void on_other_log(void *context, int32_t partition)
{
    struct dead_index *index = context;
    dead_detach(index->follower.instance->db, partition);
    index->replaced_logs++;
    index->is_built = false;
}

static void on_batch_end(void *context, bool is_committed)
{
    struct dead_index *index = context;
    index->room_bytes = ABSENT;
    index->is_built = index->is_built || index->is_full || !dead_index_is_behind(index);
}

static bool may_resume(void *context)
{
    struct dead_index *index = context;
    struct instance *instance = index->follower.instance;
    index->is_full = index->is_full && room_bytes(instance->db) <= 0;
    return instance_check_store(instance) == 0 && !index->is_full;
}

void dead_index_init(struct dead_index *index, struct instance *instance)
{
    static const struct follower_events events = { on_record, on_other_log, on_batch_end,
                                                   may_resume };

    *index = (struct dead_index){
        { instance, instance->config->dead_letter_topic, false, &events, index },
        .room_bytes = ABSENT,
    };
    follower_init(&index->follower);
}

int64_t dead_index_unread(const struct dead_index *index)
{
    const GPtrArray *partitions = index->follower.partitions;
    int64_t count = 0;
    for (guint i = 0; i < partitions->len; i++)
        count += reader_unread(&((struct followed *)partitions->pdata[i])->reader);
    return count;
}

bool dead_index_is_behind(const struct dead_index *index)
{
    const GPtrArray *partitions = index->follower.partitions;
    for (guint i = 0; i < partitions->len; i++) {
        const struct reader *reader = &((struct followed *)partitions->pdata[i])->reader;
        bool has_ended = (reader->has_ended || reader->is_missing) && !reader->is_paused;
        if (!has_ended && (reader_high_offset(reader) < 0 || reader_unread(reader) > 0))
            return true;
    }
    return false;
}
