/* The dead letters as they were at one moment, in terms that hold on every instance: the JSON
 * object
 * {"at_ms", "ends", "latest_ms"}. "How long ago" counts from its time too.
 *
 * The snapshot of a dry run is kept on the state topic for a day, with what was counted. Failures
 * of the store show at db_check. */
#ifndef DEAD_SNAPSHOT_H
#define DEAD_SNAPSHOT_H

#include "cluster/decisions.h"
#include "dead/index.h"

/* Of all that is indexed now. Both return one for the caller to free; the second NULL if it has no
 * such. */
json_t *snapshot_take(const struct dead_index *index);
json_t *snapshot_find(struct instance *instance, int64_t id);

/* Returns its id, which works everywhere once it has called back. */
int64_t snapshot_keep(struct instance *instance, const json_t *snapshot, const json_t *filter,
                      int64_t counted, const char *by, decisions_callback *callback, void *context);

/* What its dry run counted, if that had this filter; or else 0. */
int64_t snapshot_counted(const json_t *snapshot, const json_t *filter);

static inline int64_t snapshot_at_ms(const json_t *snapshot)
{
    return json_integer_value(json_object_get(snapshot, "at_ms"));
}

/* Whether this instance has read all that it covers. */
bool snapshot_is_indexed(const json_t *snapshot, const struct dead_index *index);

/* The names of some that have had their day, for g_ptr_array_unref. */
GPtrArray *snapshots_expired(struct instance *instance);

#endif
