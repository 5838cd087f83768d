#include "service/audit.h"

#include "base/log.h"
#include "service/intake.h"

void audit_sweep(struct service *service)
{
    /* A seek would end the pause. */
    if (intake_pause_reason(service->intake))
        return;

    const GPtrArray *all = group_owned(service->group);
    for (guint i = 0; i < all->len; i++) {
        struct owned *owned = all->pdata[i];
        struct source *source = owned->source;
        if (source->now.bookmark.anchor.offset != source->saved.bookmark.anchor.offset)
            backlog_change_source(service->backlog, source);
        int64_t low = -1, high = -1;
        consumer_watermarks(group_consumer(service->group), source->topic, source->partition, &low,
                            &high);
        if (bookmark_needs_audit(&source->now.bookmark, low))
            group_rewind(service->group, owned);
    }
    struct error err;
    if (backlog_commit(service->backlog, &err) != 0)
        service_store_failed(service, &err);
}

/* Whether the first thing after a seek to the anchor lies beyond it, although Kafka has not deleted
 * that offset. A transaction's marker is in its place then. An adopted topic may be compacted. */
static bool finds_hole(struct service *service, struct owned *owned, int64_t offset)
{
    int64_t sought = owned->sought_anchor, low = -1, high = -1;
    owned->sought_anchor = -1;
    if (sought < 0 || offset <= sought || owned->adoption)
        return false;
    consumer_watermarks(group_consumer(service->group), owned->source->topic,
                        owned->source->partition, &low, &high);
    return low >= 0 && low <= sought;
}

static bool passes(struct service *service, const char *topic, int64_t partition, int64_t offset)
{
    struct owned *owned = group_find(service->group, topic, partition);
    if (!owned || !finds_hole(service, owned, offset))
        return true;

    intake_on_batch_end(service);
    if (intake_pause_reason(service->intake) || !group_is_member(service->group))
        return false;
    log_warn("%s [%d] has a hole where a record was read before; reading it from its beginning, "
             "and delivering what the store has of the old log",
             topic, owned->source->partition);
    struct error err;
    if (group_break_reading(service->group, owned, false, 0, &err) != 0) {
        service_store_failed(service, &err);
        group_rewind(service->group, owned);
    }
    return false;
}

void audit_on_record(void *service, const struct record *record)
{
    if (passes(service, record->topic.data, record->partition, record->offset))
        intake_on_record(service, record);
}

void audit_on_end(void *service, const struct partition_offset *end)
{
    if (passes(service, end->topic, end->partition, end->offset))
        intake_on_end(service, end);
}
