#include "dead/snapshot.h"

#include <inttypes.h>

#include "store/dead.h"
#include "store/decision_rows.h"

/* An id is the time, with some random digits so that it is no other's. */
enum { IDS_PER_MS = 1000, EXPIRED_MAX = 1000, SETTLED_MS = 10000 };

json_t *snapshot_take(const struct dead_index *index)
{
    const struct follower *follower = &index->follower;

    /* After a start, the store can list more than has been read again. */
    json_t *ends = dead_ends(follower->instance->db);
    for (guint i = 0; i < follower->partitions->len; i++) {
        int64_t read = ((struct followed *)follower->partitions->pdata[i])->saved.next;
        if (i == json_array_size(ends))
            json_array_append_new(ends, json_integer(read));
        else if (read > json_integer_value(json_array_get(ends, i)))
            json_array_set_new(ends, i, json_integer(read));
    }
    return json_pack("{s:I, s:o, s:I}", "at_ms", JSON_IN(instance_now_ms(follower->instance)),
                     "ends", ends, "latest_ms", JSON_IN(dead_latest_ms(follower->instance->db)));
}

json_t *snapshot_find(struct instance *instance, int64_t id)
{
    g_autofree char *name = g_strdup_printf("%" PRId64, id);
    return decision_rows_get(instance->db, DECISION_SNAPSHOT, name);
}

int64_t snapshot_keep(struct instance *instance, const json_t *snapshot, const json_t *filter,
                      int64_t counted, const char *by, decisions_callback *callback, void *context)
{
    int64_t id = snapshot_at_ms(snapshot) * IDS_PER_MS + random_id() % IDS_PER_MS;
    g_autofree char *name = g_strdup_printf("%" PRId64, id);
    json_t *value = decision_new("counted", by, 0, NULL);
    json_object_update(value, (json_t *)snapshot);
    json_object_update_new(value, json_pack("{s:I, s:I}", "counted", JSON_IN(counted), "filter",
                                            JSON_IN(filter_crc32(filter))));
    decisions_make(instance->decisions, DECISION_SNAPSHOT, name, value, callback, context);
    return id;
}

int64_t snapshot_counted(const json_t *snapshot, const json_t *filter)
{
    return json_integer_value(json_object_get(snapshot, "filter")) == filter_crc32(filter)
               ? json_integer_value(json_object_get(snapshot, "counted"))
               : 0;
}

bool snapshot_is_indexed(const json_t *snapshot, const struct dead_index *index)
{
    const struct follower *follower = &index->follower;
    const json_t *ends = json_object_get(snapshot, "ends");
    bool is_reached = json_array_size(ends) <= follower->partitions->len;
    for (guint i = 0; is_reached && i < json_array_size(ends); i++)
        is_reached =
            reader_has_reached(&((struct followed *)follower->partitions->pdata[i])->reader,
                               json_integer_value(json_array_get(ends, i)));

    /* A topic that was created again may never come as far. */
    return is_reached ||
           (snapshot_at_ms(snapshot) < instance_now_ms(follower->instance) - SETTLED_MS &&
            follower_has_ended(follower) && dead_index_unread(index) == 0);
}

GPtrArray *snapshots_expired(struct instance *instance)
{
    return decision_rows_older(instance->db, DECISION_SNAPSHOT, instance_now_ms(instance) - DAY_MS,
                               EXPIRED_MAX);
}
