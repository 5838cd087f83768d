/* The topics that routes name: what the configuration and the broker say of each. */
#ifndef RETRY_TARGETS_H
#define RETRY_TARGETS_H

#include "base/json.h"
#include "cluster/instance.h"
#include "rules/pace.h"

enum target_profile {
    TARGET_UNKNOWN,
    TARGET_PRESENT,
    TARGET_MISSING,
    TARGET_HIDDEN, /* retryd may not describe it. */
};

enum { RATES_MAX = 10000 };

/* How much of a topic's rate this instance uses. retry/shared_rates.h keeps it. */
struct target_use {
    int64_t since_ms; /* 0 while it uses none. */
    int64_t taken;
    double per_s;
};

struct target {
    struct targets *targets;
    char *name;
    int routes; /* That name it, as their source or their target. */

    struct target_config settings;
    struct pace pace; /* Shared by those routes. */
    struct target_use use;
    char *refusal; /* Why the configuration does not allow delivering to it, or NULL. */

    /* What the broker last said. Times are the steady clock's. */
    enum target_profile profile;
    bool is_compacted;
    bool is_asking;
    int64_t max_record_bytes;
    int64_t described_ms;
    int64_t missing_since_ms;
};

struct targets *targets_new(struct instance *instance);

/* Call after the admin client is closed. */
void targets_free(struct targets *targets);

/* Finds or makes one. It stays until targets_sweep finds that no route names it. */
struct target *targets_get(struct targets *targets, struct slice name);

/* The rates that operators have set: their decisions by topic. It is borrowed until a reload. */
json_t *targets_rates(const struct targets *targets);

/* A topic's rate: the one that was set, or else the configuration's; 0 for none. */
double targets_rate_per_s(const struct targets *targets, const char *topic);

/* Reads the [target:NAME] sections and the rates again. A failure shows at db_check. */
void targets_reload(struct targets *targets);
void targets_sweep(struct targets *targets);

/* Asks the broker about the target if the last answer is old. */
void target_refresh(struct target *target);

enum target_verdict { TARGET_SEND, TARGET_WAIT, TARGET_REFUSED, TARGET_UNDELIVERABLE };

/* What to do with the target's due records now. For the last two, `cause` says why. */
enum target_verdict target_judge(struct target *target, struct error *cause);

#endif
