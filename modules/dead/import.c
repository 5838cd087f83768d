#include "dead/import.h"

#include "cluster/decisions.h"
#include "dead/dead_letters.h"
#include "io/producer.h"
#include "schema/payload.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "wire/edit.h"
#include "wire/exported.h"
#include "wire/outgoing.h"

enum { POLL_MS = 20, LISTED_WITHIN_MS = 30000 };

enum phase { LINE_NEW, LINE_SENT, LINE_UNLISTED, LINE_ENDED };

struct line {
    struct pending_send send;
    struct dead_edit edit;
    struct dead_import *import;
    struct exported exported;
    const char *ref; /* One of its two. */
    enum phase phase;
    const struct line *earlier; /* The last before it that is about the same dead letter. */
    bool is_restored, awaits_schema;
    int64_t deadline_ms;
    json_t *changes, *outcome;
};

struct dead_import {
    struct instance *instance;
    struct dead_letters *dead;
    struct import_order order;
    struct line *lines;
    size_t count, read, turn;
    GHashTable *latest; /* The last line that was read, by ref. */
    struct task run;
};

static void end(struct line *line, const char *outcome)
{
    line->phase = LINE_ENDED;
    line->outcome = json_pack("{s:s}", "outcome", outcome);
}

/* A line whose schema is coming stays as it is, for the next round. */
static void fail(struct line *line, const char *problem)
{
    if (line->awaits_schema) {
        line->awaits_schema = false;
        return;
    }
    g_autofree char *text =
        g_strconcat(line->is_restored ? "it is restored, but not edited: " : "", problem, NULL);
    end(line, "failed");
    json_object_set_new(line->outcome, "error", json_text(slice_of(text)));
}

static void on_edited(struct dead_edit *edit, const char *problem)
{
    struct line *line = (struct line *)((char *)edit - offsetof(struct line, edit));
    if (problem)
        fail(line, problem);
    else
        end(line, line->is_restored ? "restored" : "edited");
    task_soon(&line->import->run);
}

static void start_edit(struct line *line, bool is_undo, int64_t seen_ms)
{
    struct dead_import *import = line->import;
    line->edit = (struct dead_edit){ line->ref, import->order.by, is_undo ? NULL : line->changes,
                                     seen_ms, on_edited };
    line->phase = LINE_SENT;
    struct error err;
    if (dead_letters_edit(import->dead, &line->edit, &err) != DEAD_EDIT_STARTED)
        fail(line, err.text);
}

static bool asks_for_original(const struct line *line, const struct wrapper *original)
{
    json_auto_t *changes =
        exported_changes(&line->exported, original, original, &(struct error){ "" });
    return changes && json_object_size(changes) == 0;
}

/* JSON that encodes to the bytes that are there changes nothing. */
static void drop_same_parts(json_t *changes, const struct record *before,
                            const struct record *after)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct slice old = part_of(before, part), fresh = part_of(after, part);
        if (old.data && fresh.data && slice_equal(old, fresh))
            json_object_del(changes, part_name(part));
    }
}

/* Sets line->changes, and tries them out on `current`. */
static int find_changes(struct line *line, const struct wrapper *original, struct wrapper *current,
                        struct error *err)
{
    json_decref(line->changes);
    line->changes = exported_changes(&line->exported, original, current, err);
    if (json_object_size(line->changes) == 0)
        return line->changes ? 0 : -1;
    struct slice target = json_slice(json_object_get(line->changes, "target"));
    if (target.data && scope_check_topic(line->import->order.scope, target, err) != 0)
        return -1;
    const struct instance *instance = line->import->instance;
    const struct record before = current->original;
    enum payload_edit result = payload_edit(instance->schemas, current, &original->original,
                                            line->changes, instance->config, err);
    line->awaits_schema = result == PAYLOAD_WAITS;
    drop_same_parts(line->changes, &before, &current->original);
    return result == PAYLOAD_EDITED ? 0 : -1;
}

static void mend(struct line *line, struct slice bytes)
{
    struct dead_import *import = line->import;
    json_auto_t *earlier = decision_rows_get_edit(import->instance->db, line->ref);
    int64_t edited_ms = json_integer_value(json_object_get(earlier, "at_ms"));
    struct wrapper original, current;
    struct error err;
    int rc = wrapper_decode(&original, bytes, &err);
    rc |= earlier ? edit_load(&current, earlier, &err) : wrapper_decode(&current, bytes, &err);

    if (!scope_accepts(import->order.scope, original.original.topic, original.group)) {
        end(line, "missing");
    } else if (rc == 0 && earlier && line->exported.drops_edit &&
               asks_for_original(line, &original)) {
        if (import->order.is_dry_run)
            end(line, "edited");
        else
            start_edit(line, true, edited_ms);
    } else if (rc != 0 || find_changes(line, &original, &current, &err) != 0) {
        fail(line, err.text);
    } else if (json_object_size(line->changes) == 0) {
        end(line, line->is_restored ? "restored" : "unchanged");
    } else if ((earlier || !import->order.may_restore) && line->exported.seen_ms >= 0 &&
               line->exported.seen_ms != edited_ms) {
        error_format(&err, "%.100s has edited this dead letter since the export; export it again",
                     earlier ? json_string_value(json_object_get(earlier, "by")) : "an undo");
        fail(line, err.text);
    } else if (import->order.is_dry_run) {
        end(line, "edited");
    } else {
        start_edit(line, false, edited_ms);
    }
    wrapper_clear(&current);
    wrapper_clear(&original);
}

static void on_restored(struct pending_send *send)
{
    struct line *line = (struct line *)send;
    line->phase = LINE_UNLISTED;
    line->deadline_ms = clock_steady_ms() + LISTED_WITHIN_MS;
    if (send->result != SEND_DONE)
        fail(line, send->problem);
    task_soon(&line->import->run);
}

static void send_letter(struct line *line, int64_t died_ms)
{
    struct instance *instance = line->import->instance;
    struct slice bytes = slice_of_string(line->exported.bytes);
    struct wrapper wrapper;
    int rc = wrapper_decode(&wrapper, bytes, &(struct error){ "" });
    INVARIANT(rc == 0);

    /* Its place is in a table that only the consumer of the other deployment has. */
    g_autoptr(GString) unordered = g_string_new(NULL);
    if (wrapper.order.is_set) {
        wrapper.order = (struct retryd_order){ 0 };
        wrapper_encode(&wrapper, unordered);
        bytes = slice_of_string(unordered);
    }
    struct outgoing out;
    outgoing_init(&out);
    outgoing_dead_copy(&out, &wrapper, bytes, instance->config->dead_letter_topic, died_ms);
    line->phase = LINE_SENT;
    producer_send(instance->producer, &out.record, false, &line->send);
    outgoing_clear(&out);
    wrapper_clear(&wrapper);
}

static int try_changes(struct line *line, struct error *err)
{
    struct wrapper wrapper;
    int rc = wrapper_decode(&wrapper, slice_of_string(line->exported.bytes), err);
    if (rc == 0 && wrapper.order.is_marker)
        rc = FAIL(err, "it only marks a place in its key's order, which means nothing here");
    if (rc == 0)
        rc = find_changes(line, &wrapper, &wrapper, err);
    wrapper_clear(&wrapper);
    return rc;
}

/* It keeps its time of death, so a decision that has resolved it here still covers it. */
static int64_t time_of_death(const struct line *line)
{
    return MIN(line->exported.died_ms, instance_now_ms(line->import->instance));
}

static bool is_resolved(const struct line *line)
{
    const struct dead_import *import = line->import;
    const struct record_location death = { NULL, -1, -1, time_of_death(line) };
    return !scope_is_limited(import->order.scope) &&
           decision_rows_resolve(import->instance->db, line->ref, &death);
}

/* One that is not known here as it was exported may be known as it is restored. */
static bool find(struct line *line, struct dead_stored *letter)
{
    struct db *db = line->import->instance->db;
    if (dead_load(db, line->ref, letter))
        return true;
    if (!line->exported.restored_ref || is_resolved(line))
        return false;
    line->ref = line->exported.restored_ref;
    return dead_load(db, line->ref, letter);
}

static void restore(struct line *line)
{
    struct dead_import *import = line->import;
    const struct exported *exported = &line->exported;
    struct error err;
    if (is_resolved(line))
        end(line, "resolved");
    else if (!import->order.may_restore)
        end(line, "missing");
    else if (!exported->bytes || exported->died_ms == 0)
        fail(line, "it cannot be restored without the export's wrapper and died_at_ms");
    else if (try_changes(line, &err) != 0)
        fail(line, err.text);
    else if (import->order.is_dry_run)
        end(line, "restored");
    else if (!db_has_failed(import->instance->db))
        send_letter(line, time_of_death(line));
}

static void advance(struct line *line)
{
    struct dead_import *import = line->import;
    struct dead_stored letter;
    line->is_restored = line->phase == LINE_UNLISTED;
    if (find(line, &letter)) {
        mend(line, slice_of_string(letter.bytes));
        g_string_free(letter.bytes, TRUE);
    } else if (line->phase == LINE_NEW) {
        restore(line);
    } else if (dead_letters_status(import->dead).is_full || clock_steady_ms() > line->deadline_ms) {
        if (json_object_size(line->changes) == 0)
            end(line, "restored");
        else
            fail(line, "it is not listed yet; import it again once it is");
    }

    /* What was not found may be there. */
    struct error err;
    if (db_check(import->instance->db, &err) != 0 && line->phase != LINE_SENT) {
        g_clear_pointer(&line->outcome, json_decref);
        fail(line, err.text);
        instance_store_failed(import->instance, &err);
    }
}

static void read_line(struct dead_import *import, struct line *line)
{
    struct error err;
    *line = (struct line){ { .done = on_restored }, .import = import };
    if (exported_read(&line->exported, json_array_get(import->order.lines, import->read++), &err)) {
        fail(line, err.text);
        return;
    }
    line->ref = line->exported.ref;
    line->earlier = g_hash_table_lookup(import->latest, line->exported.ref);
    g_hash_table_insert(import->latest, line->exported.ref, line);
}

static void report(struct dead_import *import)
{
    json_t *outcomes = json_array();
    for (size_t i = 0; i < import->count; i++) {
        if (import->lines[i].phase != LINE_ENDED) {
            json_decref(outcomes);
            task_after(&import->run, POLL_MS);
            return;
        }
        json_array_append(outcomes, import->lines[i].outcome);
    }
    import->order.done(import->order.context, outcomes);
}

/* Goes round the lines, a slice at a time, until all have ended. */
static void run(void *context)
{
    struct dead_import *import = context;
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    for (; import->turn < import->count; import->turn++) {
        if (clock_steady_us() > deadline_us) {
            task_soon(&import->run);
            return;
        }
        struct line *line = &import->lines[import->turn];
        if (import->turn == import->read)
            read_line(import, line);
        if (line->phase == LINE_SENT || line->phase == LINE_ENDED ||
            (line->earlier && line->earlier->phase != LINE_ENDED))
            continue;
        if (import->instance->is_stopping)
            fail(line, "retryd is stopping; import it again");
        else
            advance(line);
    }
    import->turn = 0;
    report(import);
}

struct dead_import *dead_import_start(struct instance *instance, struct dead_letters *dead,
                                      const struct import_order *order)
{
    size_t count = json_array_size(order->lines);
    INVARIANT(count <= IMPORT_LINES_MAX);
    struct dead_import *import = g_new(struct dead_import, 1);
    *import = (struct dead_import){ instance, dead,
                                    *order,   g_new(struct line, count),
                                    count,    .latest = g_hash_table_new(g_str_hash, g_str_equal) };
    task_init(&import->run, run, import);
    task_soon(&import->run);
    return import;
}

void dead_import_free(struct dead_import *import)
{
    if (!import)
        return;
    task_stop(&import->run);
    for (size_t i = 0; i < import->read; i++) {
        struct line *line = &import->lines[i];
        exported_clear(&line->exported);
        json_decref(line->changes);
        json_decref(line->outcome);
        json_decref(line->edit.log_fields);
    }
    g_hash_table_unref(import->latest);
    g_free(import->lines);
    g_free(import);
}
