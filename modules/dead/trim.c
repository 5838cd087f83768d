#include "dead/trim.h"

#include "base/log.h"
#include "cluster/decisions.h"
#include "io/admin.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/erasure_rows.h"

static struct followed *partition_at(const struct dead_trim *trim, guint partition)
{
    return trim->index->follower.partitions->pdata[partition];
}

/* All below is in the index, and has proved to be of this log since the last sweep. */
static int64_t proved_offset(const struct followed *followed)
{
    return MIN(followed->reader.check.proved, followed->saved.next);
}

static void on_trimmed(void *context, const struct admin_answer *answer)
{
    struct dead_trim *trim = context;
    if (answer->result == ADMIN_DENIED && !trim->told_denied) {
        trim->told_denied = true;
        log_warn("cannot trim %s (%s), so resolved dead letters stay on it until its retention "
                 "ends; see [retry] dead_letter_retention",
                 trim->index->follower.topic, answer->problem);
    }
}

/* A head that was found a while ago waits until its partition is known to be the same log. */
static void trim_heads(struct dead_trim *trim)
{
    struct partition_offset *heads = g_new(struct partition_offset, trim->heads->len);
    size_t count = 0;
    for (guint i = trim->heads->len; i-- > 0;) {
        struct partition_offset head = g_array_index(trim->heads, struct partition_offset, i);
        const struct followed *followed = partition_at(trim, (guint)head.partition);
        if (head.offset <= proved_offset(followed))
            heads[count++] = head;
        else if (head.offset > reader_low_offset(&followed->reader))
            continue;
        g_array_remove_index_fast(trim->heads, i);
    }
    if (count > 0)
        admin_trim(trim->index->follower.instance->admin, heads, count, on_trimmed, trim);
    g_free(heads);
}

static void find_heads(struct dead_trim *trim)
{
    const struct follower *follower = &trim->index->follower;
    trim->found_ms = clock_steady_ms();
    for (guint i = 0; i < follower->partitions->len; i++) {
        const struct followed *followed = partition_at(trim, i);
        int64_t low = reader_low_offset(&followed->reader);
        struct partition_offset head = { follower->topic, (int32_t)i,
                                         dead_lowest_offset(follower->instance->db, (int32_t)i,
                                                            proved_offset(followed)) };
        if (low >= 0 && head.offset > low)
            g_array_append_val(trim->heads, head);
    }
}

void dead_trim_sweep(struct dead_trim *trim, bool has_jobs)
{
    const struct follower *follower = &trim->index->follower;
    struct instance *instance = follower->instance;
    if (trim->replaced_logs != trim->index->replaced_logs)
        g_array_set_size(trim->heads, 0);
    trim->replaced_logs = trim->index->replaced_logs;

    if (trim->heads->len == 0)
        find_heads(trim);
    else if (clock_steady_ms() - trim->found_ms >= instance->config->trim_after_ms)
        trim_heads(trim);

    /* A decision must outlast the copies of its dead letter that have yet to be read. But a full
     * index cannot read on until decisions make room. */
    bool may_expire = follower_has_ended(follower) || trim->index->is_full;
    for (guint i = 0; i < follower->partitions->len; i++) {
        struct reader *reader = &partition_at(trim, i)->reader;
        int64_t low = reader_low_offset(reader);
        if (!has_jobs)
            decision_rows_forget_copies(instance->db, (int32_t)i, low);
        if (may_expire)
            decisions_expire_below(instance->decisions, follower->topic, (int32_t)i, low);
        reader->check.proved = 0;
    }
    if (instance_check_store(instance) != 0)
        g_array_set_size(trim->heads, 0);
}

static int64_t lowest_listed(struct db *db, int32_t partition)
{
    struct dead_place place = { partition, -1, INT64_MAX };
    g_autofree char *name = dead_next_by_offset(db, &place);
    return name ? place.offset : INT64_MAX;
}

void dead_trim_purge(struct dead_trim *trim, struct copy_forward *copier, struct purges *purges,
                     int64_t caught_up_ms)
{
    const struct follower *follower = &trim->index->follower;
    struct db *db = follower->instance->db;
    for (guint i = 0; i < follower->partitions->len; i++) {
        struct followed *followed = partition_at(trim, i);
        struct reader *reader = &followed->reader;
        struct purge *purge = purges_visit_partition(purges, reader, trim->index->replaced_logs);
        if (purge && trim->index->is_full)
            error_format(&purge->problem, "the store is too full to list all its dead letters");
        if (!purge || !follower_has_ended(follower) || caught_up_ms < purge->erasure_ms)
            continue;

        int64_t goal =
            purge->goal != ABSENT
                ? purge->goal
                : erasure_rows_resolved_end(db, follower->topic, (int32_t)i, followed->saved.next);
        int64_t kept = lowest_listed(db, (int32_t)i);
        if (db_has_failed(db))
            return;
        purge->goal = goal;
        if (kept >= goal)
            purge_trim(purge, reader, kept);
        else
            copy_forward_clear(copier, purge, (int32_t)i);
    }
}

void dead_trim_init(struct dead_trim *trim, struct dead_index *index)
{
    *trim = (struct dead_trim){ index, g_array_new(FALSE, FALSE, sizeof(struct partition_offset)) };
}

void dead_trim_clear(struct dead_trim *trim)
{
    g_array_unref(trim->heads);
}
