#include "dead/trim.h"

#include "base/log.h"
#include "dead/journal.h"
#include "io/admin.h"
#include "io/loop.h"
#include "retry/group.h"
#include "store/dead.h"
#include "store/decisions.h"

enum { TOMBSTONES_MAX = 1000 };

struct tidy {
    struct instance *instance;
    GArray *lows;     /* Of the dead-letter topic's partitions. */
    GArray *resolved; /* struct partition_offset: the heads that were resolved at found_ms. */
    int64_t found_ms;
    int tombstones; /* Under way. */
    bool has_failed, told_denied;
    struct task more;
};

static void on_trimmed(void *context, const struct admin_answer *answer)
{
    struct tidy *tidy = context;
    if (answer->result == ADMIN_DENIED && !tidy->told_denied) {
        tidy->told_denied = true;
        log_warn("cannot trim %s (%s), so resolved dead letters stay on it",
                 tidy->instance->config->dead_letter_topic, answer->problem);
    }
}

/* A head that was found a while ago waits until its partition is known to be the same log. */
static void trim_proved(struct tidy *tidy, const struct tidy_partition *partitions)
{
    struct partition_offset *heads = g_new(struct partition_offset, tidy->resolved->len);
    size_t count = 0;
    for (guint i = tidy->resolved->len; i-- > 0;) {
        struct partition_offset head = g_array_index(tidy->resolved, struct partition_offset, i);
        if (head.offset <= partitions[head.partition].indexed) {
            heads[count++] = head;
            g_array_remove_index_fast(tidy->resolved, i);
        }
    }
    if (count > 0)
        admin_trim(tidy->instance->admin, heads, count, on_trimmed, tidy);
    g_free(heads);
}

/* Trims what was found resolved [retry] trim_after ago, then looks for the next heads. */
static void trim(struct tidy *tidy, const struct tidy_partition *partitions, size_t count)
{
    struct instance *instance = tidy->instance;
    if (tidy->resolved->len > 0) {
        if (clock_steady_ms() - tidy->found_ms < instance->config->trim_after_ms)
            return;
        trim_proved(tidy, partitions);
        return;
    }

    tidy->found_ms = clock_steady_ms();
    for (size_t i = 0; i < count; i++) {
        int64_t head =
            MIN(partitions[i].indexed, dead_lowest_offset(instance->db, (int32_t)i, INT64_MAX));
        if (partitions[i].low >= 0 && head > partitions[i].low)
            g_array_append_vals(
                tidy->resolved,
                &(struct partition_offset){ instance->config->dead_letter_topic, (int32_t)i, head },
                1);
    }
    if (instance_check_store(instance) != 0)
        tidy_forget(tidy);
}

static void on_tombstoned(void *context, const char *problem)
{
    struct tidy *tidy = context;
    tidy->has_failed |= problem != NULL;
    if (--tidy->tombstones == 0 && !tidy->has_failed)
        task_soon(&tidy->more);
}

static void find_spent(struct tidy *tidy, GPtrArray *keys)
{
    struct instance *instance = tidy->instance;
    for (guint i = 0; i < tidy->lows->len; i++) {
        const struct record_location below = { instance->config->dead_letter_topic, i,
                                               g_array_index(tidy->lows, int64_t, i) };
        decisions_below(instance->db, &below, TOMBSTONES_MAX - keys->len, keys);
    }

    /* A cancellation is seen to by the owner of its record's partition. */
    const GPtrArray *all = group_owned(instance->group);
    for (guint i = 0; i < all->len; i++) {
        const struct source *source = ((struct owned *)all->pdata[i])->source;
        struct record_location below = { source->topic, source->partition };
        int64_t high = 0;
        consumer_watermarks(group_consumer(instance->group), source->topic, source->partition,
                            &below.offset, &high);
        decisions_below(instance->db, &below, TOMBSTONES_MAX - keys->len, keys);
    }
}

static void tombstone(void *context)
{
    struct tidy *tidy = context;
    struct instance *instance = tidy->instance;
    if (tidy->tombstones > 0 || instance->is_stopping)
        return;

    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    find_spent(tidy, keys);
    tidy->has_failed = false;
    for (guint i = 0; i < keys->len; i++) {
        const char *name = NULL;
        enum decision_kind kind = decision_split_key(keys->pdata[i], &name);
        /* The store may hold the last copy of a dead letter, and then its edit still counts. */
        bool is_needed = kind == DECISION_EDIT && dead_has(instance->db, name);
        if (instance_check_store(instance) != 0)
            return;
        if (!is_needed) {
            tidy->tombstones++;
            journal_decide(instance->journal, kind, name, NULL, on_tombstoned, tidy);
        }
    }
}

void tidy_run(struct tidy *tidy, const struct tidy_partition *partitions, size_t count)
{
    g_array_set_size(tidy->lows, 0);
    for (size_t i = 0; i < count; i++) {
        g_array_append_vals(tidy->lows, &partitions[i].low, 1);
        decisions_forget_copies(tidy->instance->db, (int32_t)i, partitions[i].low);
    }
    instance_check_store(tidy->instance);
    trim(tidy, partitions, count);
    task_soon(&tidy->more);
}

void tidy_forget(struct tidy *tidy)
{
    g_array_set_size(tidy->resolved, 0);
}

struct tidy *tidy_new(struct instance *instance)
{
    struct tidy *tidy = g_new0(struct tidy, 1);
    tidy->instance = instance;
    tidy->lows = g_array_new(FALSE, FALSE, sizeof(int64_t));
    tidy->resolved = g_array_new(FALSE, FALSE, sizeof(struct partition_offset));
    task_init(&tidy->more, tombstone, tidy);
    return tidy;
}

void tidy_free(struct tidy *tidy)
{
    task_stop(&tidy->more);
    g_array_unref(tidy->resolved);
    g_array_unref(tidy->lows);
    g_free(tidy);
}
