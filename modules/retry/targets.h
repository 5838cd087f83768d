/* The topics that records wait for: what each is like, and what holds it back. */
#ifndef RETRY_TARGETS_H
#define RETRY_TARGETS_H

#include "cluster/instance.h"
#include "rules/pace.h"
#include "store/backlog.h"

enum { TARGETS_MAX = 10000 };

enum target_profile {
    TARGET_UNKNOWN,
    TARGET_PRESENT,
    TARGET_MISSING,
    TARGET_HIDDEN, /* retryd may not describe it. */
};

struct target {
    struct instance *instance;
    char *name; /* Empty for the records that are dead on arrival. */
    GPtrArray *queues;
    int64_t used_ms;

    struct target_config settings;
    bool is_paused;
    struct error refusal; /* Why the configuration does not allow it; empty if it does. */

    /* What the broker last said. Times are the steady clock's. */
    enum target_profile profile;
    bool is_compacted;
    bool is_asking;
    int64_t max_record_bytes;
    int64_t described_ms;
    int64_t missing_since_ms;

    /* Release's. */
    struct pace pace;
    int64_t wake_ms; /* Wall clock. Nothing can be sent before. */
    int64_t backoff_until_ms;
    int64_t flight_bytes;
    bool is_window_full;
    const char *problem; /* Why the last send failed, or NULL. */
};

struct targets {
    struct instance *instance;
    GPtrArray *all;
    GHashTable *by_name;
    int questions;
    bool told_hidden;
    struct task purge;
};

/* Takes in the queues that the store already has. */
struct targets *targets_new(struct instance *instance);
void targets_free(struct targets *targets);

/* Finds or makes a queue. Returns NULL if there are too many targets or queues, except for the
 * empty target. */
struct queue *targets_queue(struct targets *targets, struct source *source, struct slice target,
                            struct slice group);

/* Reads the [target:NAME] sections and the pauses again. */
void targets_reload(struct targets *targets);

/* Frees the queues and targets that are not in use, and deletes the rows of dropped sources. */
void targets_sweep(struct targets *targets);

/* Asks the broker about the target if the last answer is old. Release is woken by the answer. */
void target_refresh(struct target *target);

enum target_verdict { TARGET_SEND, TARGET_WAIT, TARGET_REFUSED, TARGET_UNDELIVERABLE };

/* What to do with the target's due records now. For the last two, `cause` says why. */
enum target_verdict target_judge(struct target *target, struct error *cause);

/* What the target's rows take up in the store, uncommitted ones included. */
int64_t target_stored_bytes(const struct target *target);

#endif
