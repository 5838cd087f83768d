#include "dead/edit.h"

#include "cluster/decisions.h"
#include "dead/claims.h"
#include "schema/payload.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "wire/edit.h"

#define BUSY "this dead letter is being replayed, discarded or edited; look at it again"

static void on_claim_ended(void *context, const char *ignored)
{
    struct dead_edit *edit = context;
    g_autofree char *problem = g_steal_pointer(&edit->problem);
    claims_drop(edit->claims, edit->ref);
    edit->done(edit, problem);
}

static void finish(struct dead_edit *edit, const char *problem)
{
    g_clear_pointer(&edit->decision, json_decref);
    edit->problem = g_strdup(problem);
    claims_end(edit->claims, edit->claim, on_claim_ended, edit);
}

static void on_decided(void *context, const char *problem)
{
    struct dead_edit *edit = context;
    if (!problem && !claims_give(edit->claims, edit->claim, edit->ref))
        problem = "it took so long that a replay may have come first";
    instance_check_store(edit->claims->instance);
    finish(edit, problem);
}

/* Another instance may have acted between the start and the claim. */
static void on_claimed(void *context, const char *problem)
{
    struct dead_edit *edit = context;
    struct instance *instance = edit->claims->instance;
    if (problem) {
        finish(edit, problem);
        return;
    }
    json_auto_t *earlier = decision_rows_get_edit(instance->db, edit->ref);
    bool has_won = claims_give(edit->claims, edit->claim, edit->ref) &&
                   dead_is_listed(instance->db, edit->ref) &&
                   json_integer_value(json_object_get(earlier, "at_ms")) == edit->earlier_ms;
    if (instance_check_store(instance) != 0) {
        finish(edit, "the store cannot be read");
    } else if (has_won) {
        decisions_make(instance->decisions, DECISION_EDIT, edit->ref,
                       g_steal_pointer(&edit->decision), on_decided, edit);
    } else {
        edit->has_lost = true;
        finish(edit, BUSY);
    }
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
        error_format(err, BUSY);
        return DEAD_EDIT_CONFLICT;
    }
    edit->claims = claims;
    edit->decision = json_incref(decision);
    edit->earlier_ms = json_integer_value(json_object_get(earlier, "at_ms"));
    edit->claim = claims_make(claims, json_pack("[o]", json_text(slice_of(edit->ref))), 0, edit->by,
                              on_claimed, edit);
    return DEAD_EDIT_STARTED;
}
