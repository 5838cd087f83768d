#include "node/catch_up.h"

#include "cluster/decisions.h"
#include "cluster/topics.h"
#include "dead/dead_letters.h"
#include "io/admin.h"
#include "retry/retry.h"

enum { POLL_MS = 2, ASK_AGAIN_MS = 100 };

struct catch_up {
    struct node *node;
    GArray *ends; /* struct partition_offset: those that it has yet to reach. */
    int64_t deadline_ms;
    catch_up_callback *callback;
    void *context;
    struct task look;
};

static void catch_up_free(void *pointer)
{
    struct catch_up *wait = pointer;
    task_stop(&wait->look);
    g_array_unref(wait->ends);
    g_free(wait);
}

static bool has_reached(const struct node *node, const struct partition_offset *end)
{
    if (!config_is_source(node->instance.config, end->topic)) {
        const struct reader *reader =
            readers_find(node->instance.readers, end->topic, end->partition);
        return reader->is_missing || reader->is_paused ||
               (end->offset >= 0 && reader_has_reached(reader, end->offset));
    }
    const struct partition *partition =
        intake_find(node->retry->intake, end->topic, end->partition);
    return !partition || (end->offset >= 0 && partition->is_reading &&
                          reader_has_reached(&partition->reader, end->offset));
}

static void on_ends(void *context);

static void look(void *context)
{
    struct catch_up *wait = context;
    struct instance *instance = &wait->node->instance;
    bool lacks_end = false;
    for (guint i = wait->ends->len; i-- > 0;) {
        const struct partition_offset *end = &g_array_index(wait->ends, struct partition_offset, i);
        if (has_reached(wait->node, end))
            g_array_remove_index(wait->ends, i);
        else
            lacks_end |= end->offset < 0;
    }

    struct partition_offset *ends = (struct partition_offset *)(void *)wait->ends->data;
    if (wait->ends->len == 0 || clock_steady_ms() >= wait->deadline_ms ||
        topics_broker_is_away(instance->topics)) {
        g_queue_remove(&wait->node->catch_ups, wait);
        wait->callback(wait->context, ends, wait->ends->len);
        catch_up_free(wait);
    } else if (lacks_end) {
        admin_list_ends(instance->admin, ends, wait->ends->len, on_ends, wait);
    } else {
        task_after(&wait->look, POLL_MS);
    }
}

static void on_ends(void *context)
{
    struct catch_up *wait = context;
    bool lacks_end = false;
    for (guint i = 0; i < wait->ends->len; i++)
        lacks_end |= g_array_index(wait->ends, struct partition_offset, i).offset < 0;
    task_after(&wait->look, lacks_end ? ASK_AGAIN_MS : 0);
}

static void want(struct catch_up *wait, const struct reader *reader)
{
    g_array_append_vals(wait->ends,
                        &(struct partition_offset){ reader->topic, reader->partition, -1 }, 1);
}

static void want_followed(struct catch_up *wait, const char *topic)
{
    const struct readers *readers = wait->node->instance.readers;
    const struct reader *reader = NULL;
    for (int32_t i = 0; (reader = readers_find(readers, topic, i)); i++) {
        if (!reader->is_paused)
            want(wait, reader);
    }
}

void catch_up_start(struct node *node, bool with_own_partitions, int64_t patience_ms,
                    catch_up_callback *callback, void *context)
{
    struct catch_up *wait = g_new(struct catch_up, 1);
    *wait = (struct catch_up){ node, g_array_new(FALSE, FALSE, sizeof(struct partition_offset)),
                               clock_steady_ms() + patience_ms, callback, context };
    if (decisions_are_current(node->instance.decisions))
        want_followed(wait, node->instance.config->state_topic);
    if (dead_letters_are_indexed(node->dead_letters))
        want_followed(wait, node->instance.config->dead_letter_topic);
    const GPtrArray *own = node->retry->intake->partitions;
    for (guint i = 0; with_own_partitions && i < own->len; i++)
        want(wait, &((struct partition *)own->pdata[i])->reader);
    g_queue_push_tail(&node->catch_ups, wait);
    task_init(&wait->look, look, wait);
    task_soon(&wait->look);
}

void catch_up_drop_all(struct node *node)
{
    g_queue_clear_full(&node->catch_ups, catch_up_free);
}
