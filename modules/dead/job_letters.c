#include "dead/job_letters.h"

#include "dead/marker.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "wire/edit.h"

/* The window also bounds how many replays a crash can repeat. Claims run ahead of the pace by about
 * as long as they take. */
enum { WINDOW_LETTERS = 512, WINDOW_BYTES = 2 << 20, CLAIM_LETTERS = 256, AHEAD_MS = 100 };
enum { BACKOFF_MS = 1000 };

/* The letters of one claim. */
struct batch {
    struct job_letters *letters;
    const char *claim;
    json_t *names;
    size_t open;
    bool is_adopted, must_stand;
};

struct letter {
    struct pending_send send;
    struct batch *batch;
    const char *name;
    struct record_location death;
    int64_t decided_ms, size;
    GString *marker; /* Its wrapper, until it is sent; or NULL. */
    bool may_be_sent;
};

static void on_batch_ended(void *context, const char *problem)
{
    struct job_letters *letters = context;
    letters->batches--;
    task_soon(letters->wake);
}

static void end_batch(struct batch *batch)
{
    struct job_letters *letters = batch->letters;
    for (size_t i = 0; !batch->is_adopted && i < json_array_size(batch->names); i++)
        claims_drop(letters->claims, json_string_value(json_array_get(batch->names, i)));
    if (batch->must_stand) {
        claims_abandon(letters->claims, batch->claim);
        on_batch_ended(letters, NULL);
    } else {
        claims_end(letters->claims, batch->claim, on_batch_ended, letters);
    }
    json_decref(batch->names);
    g_free(batch);
}

static void end_letter(struct letter *letter)
{
    struct batch *batch = letter->batch;
    g_free(letter);
    if (--batch->open == 0)
        end_batch(batch);
}

static void let_go(struct letter *letter)
{
    letter->batch->must_stand |= letter->may_be_sent && !letter->batch->letters->is_cancelled;
    end_letter(letter);
}

static void back_off(struct job_letters *letters, const char *problem)
{
    error_format(&letters->problem, "%s", problem);
    letters->backoff_until_ms = clock_steady_ms() + BACKOFF_MS;
}

static struct job_letters *come_back(struct letter *letter)
{
    struct job_letters *letters = letter->batch->letters;
    if (letter->marker)
        g_string_free(g_steal_pointer(&letter->marker), TRUE);
    letters->sent--;
    letters->sent_bytes -= letter->size;
    task_soon(letters->wake);
    return letters;
}

/* Only the decision is tried again: the replay has been sent. */
static void on_decided(void *context, const char *problem)
{
    struct letter *letter = context;
    struct job_letters *letters = letter->batch->letters;
    if (problem) {
        back_off(letters, problem);
        g_queue_push_tail(&letters->undecided, letter);
        task_soon(letters->wake);
    } else {
        come_back(letter);
        end_letter(letter);
    }
}

static void resolve(struct letter *letter)
{
    const struct job_letters *letters = letter->batch->letters;
    struct instance *instance = letters->claims->instance;
    bool is_repeat = letter->decided_ms != 0;
    if (!is_repeat)
        letter->decided_ms = instance_now_ms(instance);
    letter->may_be_sent = true;
    letter->death.topic = instance->config->dead_letter_topic;
    json_t *value = decision_new(letters->spec->is_replay ? "replayed" : "discarded", letters->by,
                                 letter->decided_ms, &letter->death);
    json_object_set_new(value, "job", json_integer(letters->mark));
    if (is_repeat)
        decision_mark_copy(value, MAX(letter->decided_ms, letter->death.timestamp_ms));
    decisions_make(instance->decisions, DECISION_RESOLVED, letter->name, value, on_decided, letter);
}

/* It stays a dead letter. */
static void fail(struct letter *letter, const char *problem)
{
    struct job_letters *letters = come_back(letter);
    error_format(&letters->problem, "%s", problem);
    letters->failed++;
    end_letter(letter);
}

/* An ordered one that does not go back to its consumer leaves a marker, before it is resolved. */
static void mark_or_resolve(struct letter *letter)
{
    struct instance *instance = letter->batch->letters->claims->instance;
    if (!marker_send_kept(instance, &letter->marker, &letter->send))
        resolve(letter);
}

static void on_replayed(struct pending_send *send)
{
    struct letter *letter = (struct letter *)send;
    if (send->result == SEND_DONE) {
        mark_or_resolve(letter);
    } else if (send->result == SEND_REFUSED) {
        fail(letter, send->problem);
    } else {
        struct job_letters *letters = come_back(letter);
        letter->may_be_sent = true;
        back_off(letters, send->problem);
        g_queue_push_tail(&letters->ready, letter);
    }
}

static void replay(struct letter *letter, struct slice bytes, const json_t *edit)
{
    struct job_letters *letters = letter->batch->letters;
    struct instance *instance = letters->claims->instance;
    struct outgoing *out = &letters->outgoing;
    struct wrapper wrapper;
    struct error err;
    int rc = edit ? edit_load(&wrapper, edit, &err) : wrapper_decode(&wrapper, bytes, &err);
    if (rc == 0)
        rc = scope_check_replay(letters->spec->filter.scope, &wrapper, letters->spec->target, &err);
    if (rc == 0 && wrapper.order.is_set) {
        const char *target = letters->spec->target;
        letter->marker = marker_of(bytes, target ? slice_of(target) : wrapper_target(&wrapper));
        if (letter->marker)
            wrapper.order = (struct retryd_order){ 0 };
    }
    if (rc == 0 && outgoing_replay(out, &wrapper, instance->config->topics[0],
                                   letters->spec->target, instance_now_ms(instance), &err) == 0) {
        letter->size = (int64_t)out->record.value.size;
        letters->sent_bytes += letter->size;
        producer_send(instance->producer, &out->record, false, &letter->send);
        buffer_shrink(&out->bytes);
    } else {
        fail(letter, err.text);
    }
    wrapper_clear(&wrapper);
}

static void act(struct job_letters *letters, struct letter *letter, int64_t now_us)
{
    struct instance *instance = letters->claims->instance;
    struct dead_stored stored = { 0 };
    bool is_listed = dead_load(instance->db, letter->name, &stored) &&
                     stored.death.timestamp_ms <= letters->latest_ms;
    g_autoptr(GString) bytes = stored.bytes;
    json_auto_t *edit =
        letters->spec->is_replay ? decision_rows_get_edit(instance->db, letter->name) : NULL;
    bool is_given = claims_give(letters->claims, letter->batch->claim, letter->name);
    if (instance_check_store(instance) != 0) {
        back_off(letters, "the store cannot be read");
        g_queue_push_head(&letters->ready, letter);
    } else if (!is_listed || !is_given) {
        letters->has_missed |= is_listed;
        end_letter(letter);
    } else {
        pace_take(&letters->pace, now_us);
        letters->sent++;
        letter->death = stored.death;
        letter->size = 0;
        if (letters->spec->is_replay) {
            replay(letter, slice_of_string(bytes), edit);
        } else {
            letter->marker = marker_of(slice_of_string(bytes), NO_SLICE);
            mark_or_resolve(letter);
        }
    }
}

int64_t job_letters_step(struct job_letters *letters)
{
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    for (;;) {
        int64_t now_us = clock_steady_us(), backoff_ms = letters->backoff_until_ms - now_us / 1000;
        bool has_window = letters->sent < WINDOW_LETTERS && letters->sent_bytes < WINDOW_BYTES;
        int64_t pace_ms = pace_wait_ms(&letters->pace, now_us);
        if (backoff_ms > 0 || now_us > deadline_us)
            return MAX(backoff_ms, 0);
        if (letters->undecided.head)
            resolve(g_queue_pop_head(&letters->undecided));
        else if (!letters->ready.head || !has_window)
            return NEVER;
        else if (pace_ms > 0)
            return pace_ms;
        else
            act(letters, g_queue_pop_head(&letters->ready), now_us);
    }
}

static void make_ready(struct batch *batch)
{
    batch->open = json_array_size(batch->names);
    for (size_t i = 0; i < batch->open; i++) {
        struct letter *letter = g_new(struct letter, 1);
        *letter = (struct letter){ { .done = on_replayed },
                                   batch,
                                   slice_data(json_slice(json_array_get(batch->names, i))),
                                   .may_be_sent = batch->is_adopted };
        g_queue_push_tail(&batch->letters->ready, letter);
    }
}

static void on_claimed(void *context, const char *problem)
{
    struct batch *batch = context;
    struct job_letters *letters = batch->letters;
    letters->claiming -= (int64_t)json_array_size(batch->names);
    task_soon(letters->wake);
    if (!problem) {
        make_ready(batch);
        return;
    }
    back_off(letters, problem);
    letters->has_missed = true;
    end_batch(batch);
}

static struct batch *batch_new(struct job_letters *letters, json_t *names)
{
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){ letters, NULL, names };
    letters->batches++;
    return batch;
}

void job_letters_claim(struct job_letters *letters, json_t *names)
{
    struct batch *batch = batch_new(letters, names);
    letters->claiming += (int64_t)json_array_size(names);
    batch->claim = claims_make(letters->claims, json_incref(names), letters->mark, letters->by,
                               on_claimed, batch);
}

void job_letters_adopt(struct job_letters *letters, const char *claim, const json_t *value)
{
    struct batch *batch = batch_new(letters, json_incref(json_object_get(value, "names")));
    batch->claim = claims_adopt(letters->claims, claim);
    batch->is_adopted = true;
    make_ready(batch);
    if (batch->open == 0)
        end_batch(batch);
    task_soon(letters->wake);
}

size_t job_letters_room(const struct job_letters *letters, int64_t *wait_ms)
{
    double each_ms = letters->pace.interval_us / 1000;
    int64_t size = (int64_t)CLAMP(AHEAD_MS / MAX(each_ms, 0.001), 1, CLAIM_LETTERS);
    int64_t ahead = letters->claiming + letters->ready.length, now_us = clock_steady_us();
    int64_t until_ms =
        MAX(pace_wait_ms(&letters->pace, now_us) + (int64_t)((double)ahead * each_ms) - AHEAD_MS,
            letters->backoff_until_ms - now_us / 1000);
    if (until_ms > 0)
        *wait_ms = MIN(*wait_ms, until_ms);
    return until_ms > 0 || ahead > size ? 0 : (size_t)size;
}

void job_letters_stop(struct job_letters *letters, bool is_cancelled)
{
    letters->is_cancelled = is_cancelled;
    while (letters->ready.head)
        let_go(g_queue_pop_head(&letters->ready));
    while (!is_cancelled && letters->undecided.head) {
        come_back(letters->undecided.head->data);
        let_go(g_queue_pop_head(&letters->undecided));
    }
}

void job_letters_init(struct job_letters *letters)
{
    pace_set(&letters->pace, letters->spec->rate_per_s);
    outgoing_init(&letters->outgoing);
}

void job_letters_clear(struct job_letters *letters)
{
    job_letters_stop(letters, false);
    outgoing_clear(&letters->outgoing);
}
