#include "cluster/follower.h"

#include "store/read_positions.h"

enum { RESUME_MS = 1000 };

static bool on_record(struct reader *reader, const struct record *record)
{
    struct follower *follower = reader->context;
    db_begin(follower->instance->db);
    if (follower->events->record(follower->context, record, record->offset > reader->check.at.next))
        return true;
    task_after(&follower->resume, RESUME_MS);
    return false;
}

static void on_other_log(struct reader *reader)
{
    struct follower *follower = reader->context;
    db_begin(follower->instance->db);
    log_check_init(&reader->check, READ_POSITION_START, reader->may_be_compacted);
    follower->events->other_log(follower->context, reader->partition);
    task_after(&follower->resume, RESUME_MS);
}

static bool has_moved(const struct followed *followed)
{
    const struct read_position *at = &followed->reader.check.at;
    return at->next != followed->saved.next || at->witness.offset != followed->saved.witness.offset;
}

static void on_batch_end(void *context)
{
    struct follower *follower = context;
    struct instance *instance = follower->instance;
    for (guint i = 0; i < follower->partitions->len; i++) {
        const struct followed *followed = follower->partitions->pdata[i];
        if (has_moved(followed)) {
            db_begin(instance->db);
            read_positions_put(instance->db, follower->topic, (int32_t)i,
                               followed->reader.check.at);
        }
    }

    struct error err;
    bool is_committed = db_commit(instance->db, &err) == 0;
    for (guint i = 0; i < follower->partitions->len; i++) {
        struct followed *followed = follower->partitions->pdata[i];
        if (is_committed) {
            followed->saved = followed->reader.check.at;
        } else if (has_moved(followed)) {
            reader_pause(&followed->reader);
            log_check_init(&followed->reader.check, followed->saved, follower->may_be_compacted);
        }
    }
    if (!is_committed) {
        instance_store_failed(instance, &err);
        task_after(&follower->resume, RESUME_MS);
    }

    /* Something has come, so the number of partitions may be known by now. */
    follower_discover(follower);
    follower->events->batch_end(follower->context, is_committed);
}

static void resume(void *context)
{
    struct follower *follower = context;
    if (follower->events->may_resume && !follower->events->may_resume(follower->context)) {
        task_after(&follower->resume, RESUME_MS);
        return;
    }
    for (guint i = 0; i < follower->partitions->len; i++) {
        struct followed *followed = follower->partitions->pdata[i];
        if (followed->reader.is_paused)
            reader_start(&followed->reader, follower->instance->readers, followed->saved);
    }
}

void follower_discover(struct follower *follower)
{
    static const struct reader_events events = { on_record, NULL, on_other_log, on_batch_end };
    struct instance *instance = follower->instance;
    struct consumer *consumer = readers_consumer(instance->readers);

    /* The first is asked for blindly, which fetches the metadata. */
    for (int32_t next = (int32_t)follower->partitions->len;
         next == 0 || consumer_knows_partition(consumer, follower->topic, next); next++) {
        struct read_position saved = read_positions_get(instance->db, follower->topic, next);
        if (instance_check_store(instance) != 0)
            return;
        struct followed *followed = g_new(struct followed, 1);
        *followed = (struct followed){
            { follower->topic, next, follower->may_be_compacted, &events, follower }, saved
        };
        g_ptr_array_add(follower->partitions, followed);
        reader_start(&followed->reader, instance->readers, saved);
    }
}

bool follower_has_ended(const struct follower *follower)
{
    for (guint i = 0; i < follower->partitions->len; i++) {
        const struct followed *followed = follower->partitions->pdata[i];
        const struct reader *reader = &followed->reader;
        bool is_absent = reader->is_missing && followed->saved.next == 0;
        if (reader->is_paused || !(reader->has_ended || is_absent))
            return false;
    }
    return follower->partitions->len > 0;
}

void follower_init(struct follower *follower)
{
    follower->partitions = g_ptr_array_new_with_free_func(g_free);
    task_init(&follower->resume, resume, follower);
}

void follower_clear(struct follower *follower)
{
    for (guint i = 0; i < follower->partitions->len; i++)
        reader_stop(&((struct followed *)follower->partitions->pdata[i])->reader);
    task_stop(&follower->resume);
    g_ptr_array_unref(follower->partitions);
}
