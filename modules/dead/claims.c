#include "dead/claims.h"

#include <inttypes.h>

#include "store/decision_rows.h"

enum { STANDING_MAX = 100000 };

struct ending {
    struct claims *claims;
    const char *claim;
    decisions_callback *callback;
    void *context;
};

void claims_init(struct claims *claims, struct instance *instance)
{
    *claims =
        (struct claims){ instance, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), NULL,
                         g_hash_table_new(g_str_hash, g_str_equal) };
}

void claims_clear(struct claims *claims)
{
    claims_note_change(claims);
    g_hash_table_unref(claims->holders);
    g_hash_table_unref(claims->own);
    g_hash_table_unref(claims->names);
}

void claims_note_change(struct claims *claims)
{
    g_hash_table_remove_all(claims->holders);
    g_clear_pointer(&claims->standing, json_decref);
}

json_t *claims_standing(struct claims *claims)
{
    struct db *db = claims->instance->db;
    if (claims->standing)
        return claims->standing;
    json_auto_t *all = decision_rows_list(db, DECISION_CLAIM, STANDING_MAX);
    if (db_has_failed(db))
        return NULL;

    const char *claim = NULL;
    json_t *value = NULL;
    json_object_foreach (all, claim, value) {
        const json_t *names = json_object_get(value, "names");
        for (size_t i = 0; i < json_array_size(names); i++) {
            char *name = (char *)slice_data(json_slice(json_array_get(names, i)));
            const char *holder = g_hash_table_lookup(claims->holders, name);
            if (!holder ||
                decision_position(value) < decision_position(json_object_get(all, holder)))
                g_hash_table_insert(claims->holders, name, (char *)claim);
        }
    }
    return claims->standing = json_incref(all);
}

bool claims_take(struct claims *claims, const char *name)
{
    return claims_standing(claims) && !g_hash_table_contains(claims->holders, name) &&
           !g_hash_table_contains(claims->names, name) &&
           g_hash_table_add(claims->names, g_strdup(name));
}

void claims_drop(struct claims *claims, const char *name)
{
    g_hash_table_remove(claims->names, name);
}

bool claims_give(struct claims *claims, const char *claim, const char *name)
{
    return claims_standing(claims) &&
           g_strcmp0(g_hash_table_lookup(claims->holders, name), claim) == 0;
}

const char *claims_adopt(struct claims *claims, const char *claim)
{
    char *kept = g_strdup(claim);
    g_hash_table_add(claims->own, kept);
    return kept;
}

const char *claims_make(struct claims *claims, json_t *names, int64_t job, const char *by,
                        decisions_callback *callback, void *context)
{
    struct instance *instance = claims->instance;
    g_autofree char *claim = g_strdup_printf("%" PRId64, random_id());
    json_t *value = decision_new("claimed", by, instance_now_ms(instance), NULL);
    json_object_update_new(value, json_pack("{s:I, s:o}", "for", JSON_IN(job), "names", names));
    decisions_make(instance->decisions, DECISION_CLAIM, claim, value, callback, context);
    return claims_adopt(claims, claim);
}

int64_t claims_job_of(const json_t *value)
{
    return json_integer_value(json_object_get(value, "for"));
}

bool claims_has_foreign(struct claims *claims, int64_t job)
{
    const char *claim = NULL;
    json_t *value = NULL;
    json_object_foreach (claims_standing(claims), claim, value) {
        if (claims_job_of(value) == job && !g_hash_table_contains(claims->own, claim))
            return true;
    }
    return false;
}

bool claims_is_abandoned(const struct claims *claims, const char *claim, const json_t *value)
{
    int64_t at_ms = json_integer_value(json_object_get(value, "at_ms"));
    int64_t now_ms = instance_now_ms(claims->instance);
    return !g_hash_table_contains(claims->own, claim) &&
           (at_ms < now_ms - CLAIM_ABANDONED_MS || at_ms > now_ms + MINUTE_MS);
}

void claims_abandon(struct claims *claims, const char *claim)
{
    g_hash_table_remove(claims->own, claim);
}

/* If it could not be lifted, it counts as abandoned in time. */
static void on_ended(void *context, const char *problem)
{
    g_autofree struct ending *ending = context;
    claims_abandon(ending->claims, ending->claim);
    if (ending->callback)
        ending->callback(ending->context, problem);
}

void claims_end(struct claims *claims, const char *claim, decisions_callback *callback,
                void *context)
{
    const struct ending ending = { claims, claim, callback, context };
    if (claims->instance->producer)
        decisions_make(claims->instance->decisions, DECISION_CLAIM, claim, NULL, on_ended,
                       g_memdup2(&ending, sizeof ending));
    else
        on_ended(g_memdup2(&ending, sizeof ending), "retryd is stopping");
}
