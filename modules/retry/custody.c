#include "retry/custody.h"

#include "base/clock.h"
#include "base/log.h"

static bool is_unread_copy(const struct source *source, const char *topic, int32_t partition)
{
    return source->now.role == SOURCE_READING && !source->is_owned &&
           source->partition == partition && g_str_equal(source->topic, topic);
}

static enum custody custody_of(const struct source *source, const struct checkpoint *checkpoint)
{
    return checkpoint_custody(checkpoint, source->writer, source->lineage,
                              source->now.bookmark.position);
}

struct source *custody_take(struct instance *instance, const char *topic, int32_t partition,
                            const struct checkpoint *checkpoint)
{
    struct backlog *backlog = instance->backlog;
    for (guint i = backlog->sources->len; i-- > 0;) {
        struct source *source = backlog->sources->pdata[i];
        /* With the commit gone, only an anchor of its own can show that this is the same log. */
        if (is_unread_copy(source, topic, partition) &&
            custody_of(source, checkpoint) == CUSTODY_RESUME &&
            (checkpoint->offset >= 0 || source->now.bookmark.anchor.offset >= 0))
            return source;
    }

    struct source *source =
        backlog_add_source(backlog, topic, partition, MAX(checkpoint->offset, 0));
    if (!source)
        return NULL;
    bool is_inherited = checkpoint->writer != 0;
    source->lineage = is_inherited ? checkpoint->lineage : source->writer;
    source->adopted_at_ms = is_inherited ? checkpoint->adopted_at_ms : instance_now_ms(instance);

    /* An anchor at or after the start is checked when reading gets there. */
    struct source_state *state = backlog_change_source(backlog, source);
    if (checkpoint->anchor.offset < checkpoint->offset)
        state->bookmark.anchor = checkpoint->anchor;
    return source;
}

void custody_orphan(struct instance *instance, struct source *source)
{
    backlog_change_source(instance->backlog, source)->role = SOURCE_ORPHANED;

    /* What was left in Kafka is found by the next reading, if it is still there. */
    for (guint i = 0; i < source->queues->len; i++)
        backlog_change_queue(instance->backlog, source->queues->pdata[i])->overflow_count = 0;
}

void custody_judge(struct instance *instance, const char *topic, int32_t partition,
                   const struct checkpoint *checkpoint)
{
    for (guint i = 0; i < instance->backlog->sources->len; i++) {
        struct source *source = instance->backlog->sources->pdata[i];
        if (!is_unread_copy(source, topic, partition))
            continue;

        /* With no checkpoint, or a topic that is no longer read, nobody will take these over. */
        enum custody custody = checkpoint->offset < 0 || !config_is_source(instance->config, topic)
                                   ? CUSTODY_DELIVER
                                   : custody_of(source, checkpoint);
        if (custody == CUSTODY_DROP) {
            backlog_change_source(instance->backlog, source)->role = SOURCE_DROPPED;
        } else if (custody == CUSTODY_DELIVER) {
            if (source->queues->len > 0)
                log_warn("the store may have the last copies of records from %s [%d], so they are "
                         "delivered from here; some may be repeats",
                         topic, partition);
            custody_orphan(instance, source);
        }
    }
}

int custody_update_checkpoint(struct instance *instance, struct owned *owned)
{
    const struct source *source = owned->source;
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(struct head));
    for (guint i = 0; i < source->queues->len; i++) {
        struct queue *queue = source->queues->pdata[i];
        if (queue_waiting(queue) > 0)
            g_array_append_vals(
                heads, &(struct head){ queue->target_name, backlog_head(instance->backlog, queue) },
                1);
    }
    int64_t lowest = backlog_lowest_offset(instance->backlog, source);
    if (instance_check_store(instance) != 0)
        return -1;

    struct checkpoint *checkpoint = &owned->checkpoint;
    const struct bookmark *bookmark = &source->saved.bookmark;
    checkpoint->offset = lowest;
    checkpoint->writer = source->writer;
    checkpoint->lineage = source->lineage;
    checkpoint->read = bookmark->position;
    checkpoint->adopted_at_ms = source->adopted_at_ms;
    if (bookmark->anchor.offset > checkpoint->anchor.offset)
        checkpoint->anchor = bookmark->anchor;
    checkpoint_add_mark(checkpoint, (struct head *)(void *)heads->data, heads->len,
                        source->saved.configured_delay_ms, instance_now_ms(instance));
    return 0;
}
