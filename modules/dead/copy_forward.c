#include "dead/copy_forward.h"

#include "base/log.h"
#include "cluster/decisions.h"
#include "io/producer.h"
#include "store/dead.h"
#include "wire/outgoing.h"

enum { WINDOW_LETTERS = 256, WINDOW_BYTES = 2 << 20 };

struct copy {
    struct pending_send send;
    struct copy_forward *copier;
    char *name;
    int64_t died_ms;
};

static void next_window(struct copy_forward *copier);

static void on_sent(struct pending_send *send)
{
    g_autofree struct copy *copy = (struct copy *)send;
    g_autofree char *name = copy->name;
    struct copy_forward *copier = copy->copier;
    struct instance *instance = copier->instance;

    /* A full index would not read it back. */
    if (send->result == SEND_DONE) {
        db_begin(instance->db);
        dead_add_copy(
            instance->db, name,
            &(struct record_location){ NULL, send->partition, send->offset, copy->died_ms },
            send->append_time_ms > 0 ? send->append_time_ms : instance_now_ms(instance));
        struct error err;
        if (db_commit(instance->db, &err) != 0)
            instance_store_failed(instance, &err);
    } else if (!instance->is_stopping && log_is_due(&copier->logged_ms)) {
        log_error("cannot copy a dead letter forward on %s before it expires: %s; trying again",
                  instance->config->dead_letter_topic, send->problem);
    }
    if (--copier->sends == 0)
        next_window(copier);
}

static void send_copy(struct copy_forward *copier, const char *name,
                      const struct dead_stored *letter)
{
    struct instance *instance = copier->instance;
    struct slice bytes = slice_of_string(letter->bytes);
    struct wrapper wrapper;
    if (wrapper_decode(&wrapper, bytes, &(struct error){ "" }) == 0) {
        struct outgoing out;
        outgoing_init(&out);
        outgoing_dead_copy(&out, &wrapper, bytes, instance->config->dead_letter_topic,
                           letter->death.timestamp_ms);
        out.record.partition = letter->death.partition;
        struct copy *copy = g_new(struct copy, 1);
        *copy = (struct copy){
            { .done = on_sent }, copier, g_strdup(name), letter->death.timestamp_ms
        };
        copier->sends++;
        copier->send_bytes += (int64_t)bytes.size;
        producer_send(instance->producer, &out.record, false, &copy->send);
        outgoing_clear(&out);
    }
    wrapper_clear(&wrapper);
}

static void on_caught_up(void *context, const char *problem)
{
    struct copy_forward *copier = context;
    struct db *db = copier->instance->db;
    copier->send_bytes = 0;
    while (!problem && !copier->instance->is_stopping && copier->sends < WINDOW_LETTERS &&
           copier->send_bytes < WINDOW_BYTES) {
        g_autofree char *name = dead_next_written_before(db, &copier->after, copier->until_ms);
        struct dead_stored letter;
        if (!name || !dead_load(db, name, &letter))
            break;
        send_copy(copier, name, &letter);
        g_string_free(letter.bytes, TRUE);
    }
    instance_check_store(copier->instance);
    if (copier->sends == 0)
        copier->until_ms = 0;
}

/* A copy of what was resolved long ago would outlive its decision, so the decisions come first. */
static void next_window(struct copy_forward *copier)
{
    struct instance *instance = copier->instance;
    struct record_location after = copier->after;
    g_autofree char *name = dead_next_written_before(instance->db, &after, copier->until_ms);
    if (instance_check_store(instance) == 0 && name && !instance->is_stopping)
        decisions_catch_up(instance->decisions, on_caught_up, copier);
    else
        copier->until_ms = 0;
}

void copy_forward_sweep(struct copy_forward *copier)
{
    struct instance *instance = copier->instance;
    if (copier->until_ms != 0)
        return;
    copier->until_ms =
        decisions_copy_before_ms(instance->decisions, instance->config->dead_letter_topic);
    copier->after = (struct record_location){ .offset = -1 };
    if (copier->until_ms != 0)
        next_window(copier);
}
