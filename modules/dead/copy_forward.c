#include "dead/copy_forward.h"

#include "base/log.h"
#include "cluster/decisions.h"
#include "io/producer.h"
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
    struct instance *instance = copier->follower->instance;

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
        log_error("cannot copy a dead letter forward on %s, which may lose it: %s; trying again",
                  instance->config->dead_letter_topic, send->problem);
    }
    if (copier->purge && send->result == SEND_REFUSED)
        purge_put_off(copier->purge, "a dead letter cannot be copied out of the way",
                      send->problem);
    if (--copier->sends == 0)
        next_window(copier);
}

static void send_copy(struct copy_forward *copier, const char *name,
                      const struct dead_stored *letter)
{
    struct instance *instance = copier->follower->instance;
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

/* Moves `after` on to the next that needs a copy, and returns its name for the caller to free. */
static char *next_due(const struct copy_forward *copier, struct dead_place *after)
{
    const struct follower *follower = copier->follower;
    int64_t until_ms = decisions_copy_before_ms(follower->instance->decisions, follower->topic);
    for (; after->partition < follower->partitions->len;
         *after = DEAD_PLACE_BEFORE(after->partition + 1)) {
        const struct followed *followed = follower->partitions->pdata[after->partition];
        g_autofree char *name = dead_next_by_offset(follower->instance->db, after);

        /* Records are in order of time, so the first that is safe ends its partition. */
        if (name &&
            (after->offset < reader_low_offset(&followed->reader) ||
             (after->partition == copier->clear_partition && after->offset < copier->clear_below) ||
             after->written_ms < until_ms))
            return g_steal_pointer(&name);
    }
    return NULL;
}

static void on_caught_up(void *context, const char *problem)
{
    struct copy_forward *copier = context;
    struct db *db = copier->follower->instance->db;
    copier->send_bytes = 0;
    while (!problem && !copier->follower->instance->is_stopping && copier->sends < WINDOW_LETTERS &&
           copier->send_bytes < WINDOW_BYTES) {
        g_autofree char *name = next_due(copier, &copier->after);
        struct dead_stored letter;
        if (!name || !dead_load(db, name, &letter))
            break;
        send_copy(copier, name, &letter);
        g_string_free(letter.bytes, TRUE);
    }
    instance_check_store(copier->follower->instance);
    if (copier->sends == 0)
        copier->is_in_round = false;
}

/* A copy of what was resolved long ago would outlive its decision, so the decisions come first. */
static void next_window(struct copy_forward *copier)
{
    struct instance *instance = copier->follower->instance;
    struct dead_place after = copier->after;
    g_autofree char *name = next_due(copier, &after);
    if (instance_check_store(instance) == 0 && name && !instance->is_stopping)
        decisions_catch_up(instance->decisions, on_caught_up, copier);
    else
        copier->is_in_round = false;
}

static void start_round(struct copy_forward *copier, struct purge *purge, int32_t partition)
{
    if (copier->is_in_round)
        return;
    copier->is_in_round = true;
    copier->after = DEAD_PLACE_BEFORE(0);
    copier->purge = purge;
    copier->clear_partition = partition;
    copier->clear_below = purge ? purge->goal : 0;
    next_window(copier);
}

void copy_forward_sweep(struct copy_forward *copier)
{
    start_round(copier, NULL, 0);
}

void copy_forward_clear(struct copy_forward *copier, struct purge *purge, int32_t partition)
{
    if (purge_is_due(purge))
        start_round(copier, purge, partition);
}
