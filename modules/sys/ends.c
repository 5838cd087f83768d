#include "sys/ends.h"

#include <ev.h>
#include <stdatomic.h>

#include "io/loop.h"
#include "sys/background.h"

enum { ROUND_MS = 1500, REFRESH_MS = 250, IDLE_MS = 15000 };

struct request {
    struct partition_offset *partitions;
    size_t count;
    void (*callback)(void *context);
    void *context;
};

struct ends {
    rd_kafka_t *handle, *helper;
    GArray *waiting, *asked; /* struct request; the second is NULL between rounds. */
    rd_kafka_topic_partition_list_t *list;
    /* These hand that list to the background thread, and back. */
    _Atomic(rd_kafka_topic_partition_list_t *) to_ask, answered;
    ev_async on_answered;
    struct task next;
};

/* The handle may not have heard yet of a partition that was added, or of a topic made again. */
static void refresh(rd_kafka_t *handle, const char *name)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(handle, name, NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    if (topic && !rd_kafka_metadata(handle, 0, topic, &metadata, REFRESH_MS))
        rd_kafka_metadata_destroy(metadata);
    if (topic)
        rd_kafka_topic_destroy(topic);
}

/* On the background thread. */
static void ask_brokers(rd_kafka_t *helper, rd_kafka_event_t *event, void *context)
{
    struct ends *ends = context;
    rd_kafka_event_destroy(event);
    rd_kafka_topic_partition_list_t *list = atomic_exchange(&ends->to_ask, NULL);
    if (!list)
        return;
    rd_kafka_offsets_for_times(ends->handle, list, ROUND_MS);
    for (int i = 0; i < list->cnt; i++) {
        if (list->elems[i].err) {
            refresh(ends->handle, list->elems[i].topic);
            break;
        }
    }
    ends->answered = list;
    ev_async_send(EV_DEFAULT_UC, &ends->on_answered);
}

static void end_round(struct ends *ends)
{
    for (guint i = 0; i < ends->asked->len; i++) {
        const struct request *request = &g_array_index(ends->asked, struct request, i);
        for (size_t p = 0; p < request->count; p++) {
            struct partition_offset *wanted = &request->partitions[p];
            const rd_kafka_topic_partition_t *found =
                rd_kafka_topic_partition_list_find(ends->list, wanted->topic, wanted->partition);
            wanted->offset = found->err ? -1 : MAX(found->offset, -1);
        }
        request->callback(request->context);
    }
    g_clear_pointer(&ends->asked, g_array_unref);
    g_clear_pointer(&ends->list, rd_kafka_topic_partition_list_destroy);
    task_after(&ends->next, ends->waiting->len > 0 ? 0 : IDLE_MS);
}

static void on_answered(struct ev_loop *loop, ev_async *watcher, int events)
{
    struct ends *ends = watcher->data;
    if (atomic_exchange(&ends->answered, NULL))
        end_round(ends);
}

static void begin_round(void *context)
{
    struct ends *ends = context;
    if (ends->waiting->len == 0) {
        g_clear_pointer(&ends->helper, rd_kafka_destroy);
        return;
    }
    ends->asked = ends->waiting;
    ends->waiting = g_array_new(FALSE, FALSE, sizeof(struct request));
    ends->list = rd_kafka_topic_partition_list_new(8);
    for (guint i = 0; i < ends->asked->len; i++) {
        const struct request *request = &g_array_index(ends->asked, struct request, i);
        for (size_t p = 0; p < request->count; p++) {
            const struct partition_offset *wanted = &request->partitions[p];
            if (!rd_kafka_topic_partition_list_find(ends->list, wanted->topic, wanted->partition))
                rd_kafka_topic_partition_list_add(ends->list, wanted->topic, wanted->partition)
                    ->offset = RD_KAFKA_OFFSET_END;
        }
    }

    if (!ends->helper)
        ends->helper = background_open(ask_brokers, ends);
    if (!ends->helper) {
        end_round(ends);
        return;
    }
    ends->to_ask = ends->list;
    background_wake(ends->helper);
}

void ends_ask(struct ends *ends, struct partition_offset *partitions, size_t count,
              void (*callback)(void *context), void *context)
{
    INVARIANT(count > 0);
    g_array_append_vals(ends->waiting, &(struct request){ partitions, count, callback, context },
                        1);
    if (!ends->asked)
        task_soon(&ends->next);
}

struct ends *ends_new(rd_kafka_t *handle)
{
    struct ends *ends = g_new0(struct ends, 1);
    ends->handle = handle;
    ends->waiting = g_array_new(FALSE, FALSE, sizeof(struct request));
    task_init(&ends->next, begin_round, ends);
    ev_async_init(&ends->on_answered, on_answered);
    ends->on_answered.data = ends;
    ev_async_start(EV_DEFAULT, &ends->on_answered);
    return ends;
}

void ends_free(struct ends *ends)
{
    if (!ends)
        return;
    g_clear_pointer(&ends->helper, rd_kafka_destroy);
    ev_async_stop(EV_DEFAULT, &ends->on_answered);
    task_stop(&ends->next);
    g_clear_pointer(&ends->list, rd_kafka_topic_partition_list_destroy);
    g_clear_pointer(&ends->asked, g_array_unref);
    g_array_unref(ends->waiting);
    g_free(ends);
}
