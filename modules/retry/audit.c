#include "retry/audit.h"

#include "base/log.h"
#include "cluster/decisions.h"
#include "retry/intake.h"

void audit_sweep(struct instance *instance)
{
    /* A seek would end the pause. */
    if (intake_pause_reason(instance->intake))
        return;

    const GPtrArray *all = group_owned(instance->group);
    for (guint i = 0; i < all->len; i++) {
        struct owned *owned = all->pdata[i];
        struct source *source = owned->source;
        if (source->now.bookmark.anchor.offset != source->saved.bookmark.anchor.offset)
            backlog_change_source(instance->backlog, source);
        int64_t low = -1, high = -1;
        consumer_watermarks(group_consumer(instance->group), source->topic, source->partition, &low,
                            &high);
        decisions_expire_below(instance->decisions, source->topic, source->partition, low);
        if (bookmark_needs_audit(&source->now.bookmark, low))
            group_rewind(instance->group, owned);
    }
    struct error err;
    if (backlog_commit(instance->backlog, &err) != 0)
        instance_store_failed(instance, &err);
}

/* Whether the first thing after a seek to the anchor lies beyond it, although Kafka has not deleted
 * that offset. A transaction's marker is in its place then. An adopted topic may be compacted. */
static bool finds_hole(struct instance *instance, struct owned *owned, int64_t offset)
{
    int64_t sought = owned->sought_anchor, low = -1, high = -1;
    owned->sought_anchor = -1;
    if (sought < 0 || offset <= sought || owned->adoption)
        return false;
    consumer_watermarks(group_consumer(instance->group), owned->source->topic,
                        owned->source->partition, &low, &high);
    return low >= 0 && low <= sought;
}

static bool passes(struct instance *instance, const char *topic, int64_t partition, int64_t offset)
{
    struct owned *owned = group_find(instance->group, topic, partition);
    if (!owned || !finds_hole(instance, owned, offset))
        return true;

    intake_on_batch_end(instance);
    if (intake_pause_reason(instance->intake) || !group_is_member(instance->group))
        return false;
    log_warn("%s [%d] has a hole where a record was read before; reading it from its beginning, "
             "and delivering what the store has of the old log",
             topic, owned->source->partition);
    struct error err;
    if (group_break_reading(instance->group, owned, false, 0, &err) != 0) {
        instance_store_failed(instance, &err);
        group_rewind(instance->group, owned);
    }
    return false;
}

void audit_on_record(void *instance, const struct record *record)
{
    if (passes(instance, record->topic.data, record->partition, record->offset))
        intake_on_record(instance, record);
}

void audit_on_end(void *instance, const struct partition_offset *end)
{
    if (passes(instance, end->topic, end->partition, end->offset))
        intake_on_end(instance, end);
}
