#include "dead/edit.h"

#include "cluster/decisions.h"
#include "dead/claims.h"
#include "schema/payload.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "wire/edit.h"

static void on_decided(void *context, const char *problem)
{
    struct dead_edit *edit = context;
    claims_drop(edit->claims, edit->ref);
    edit->done(edit, problem);
}

/* An undo has no decision. */
static enum payload_edit make_decision(struct instance *instance, struct dead_edit *edit,
                                       const struct dead_stored *letter, const json_t *earlier,
                                       json_t **decision, struct error *err)
{
    struct slice bytes = slice_of_string(letter->bytes);
    struct wrapper original, wrapper;
    int rc = wrapper_decode(&original, bytes, err);
    rc |= earlier && edit->changes ? edit_load(&wrapper, earlier, err)
                                   : wrapper_decode(&wrapper, bytes, err);
    json_decref(edit->log_fields);
    edit->log_fields = wrapper_log_fields(&wrapper);
    enum payload_edit result = rc == 0 ? PAYLOAD_EDITED : PAYLOAD_REFUSED;
    if (rc == 0 && edit->changes)
        result = payload_edit(instance->schemas, &wrapper, edit->is_raw ? NULL : &original.original,
                              edit->changes, instance->config, err);
    if (result == PAYLOAD_EDITED && edit->changes) {
        /* Its time tells one version from the next. */
        int64_t at_ms = MAX(instance_now_ms(instance),
                            json_integer_value(json_object_get(earlier, "at_ms")) + 1);
        struct record_location where = letter->death;
        where.topic = instance->config->dead_letter_topic;
        *decision = decision_new("edited", edit->by, at_ms, &where);
        edit_save(*decision, &wrapper);
    }
    wrapper_clear(&wrapper);
    wrapper_clear(&original);
    return result;
}

enum dead_edit_start dead_edit_start(struct claims *claims, struct dead_edit *edit,
                                     struct error *err)
{
    struct instance *instance = claims->instance;
    json_auto_t *earlier = decision_rows_get_edit(instance->db, edit->ref);
    struct dead_stored letter;
    if (!dead_load(instance->db, edit->ref, &letter)) {
        error_format(err, "it is gone");
        return DEAD_EDIT_GONE;
    }
    json_auto_t *decision = NULL;
    enum payload_edit result = make_decision(instance, edit, &letter, earlier, &decision, err);
    g_string_free(letter.bytes, TRUE);
    if (result != PAYLOAD_EDITED)
        return result == PAYLOAD_WAITS  ? DEAD_EDIT_TOO_SOON
               : result == PAYLOAD_AWAY ? DEAD_EDIT_NO_SCHEMA
                                        : DEAD_EDIT_INVALID;

    if (edit->seen_ms >= 0 &&
        edit->seen_ms != json_integer_value(json_object_get(earlier, "at_ms"))) {
        const char *by = json_string_value(json_object_get(earlier, "by"));
        error_format(err,
                     "%.100s has changed this dead letter since you opened it, so nothing was "
                     "saved; look at it again",
                     by ? by : "an undo");
        return DEAD_EDIT_CONFLICT;
    }
    if (!claims_take(claims, edit->ref)) {
        error_format(err,
                     "this dead letter is being replayed, discarded or edited; look at it again");
        return DEAD_EDIT_CONFLICT;
    }
    edit->claims = claims;
    decisions_make(instance->decisions, DECISION_EDIT, edit->ref, json_incref(decision), on_decided,
                   edit);
    return DEAD_EDIT_STARTED;
}
