/* A simulation of one partition and the instances that own it in turn, on a fake clock.
 *
 * Every decision is taken by modules/core. sim_instance.c stands in for modules/service and the
 * store, sim_kafka.c for the broker, and sim_history.c makes things go wrong and keeps the score.
 */
#ifndef TEST_SIM_H
#define TEST_SIM_H

#include <inttypes.h>

#include "rules/pace.h"
#include "store/backlog.h"
#include "wire/arrival.h"

enum {
    SIM_RECORDS = 64,
    SIM_INSTANCES = 3,
    SIM_CONFIGS = 4,
    SIM_TARGETS = CHECKPOINT_HELD_MAX + 4,
    SIM_DEAD_LETTERS = SIM_TARGETS, /* In place of a target. */
    SIM_SOURCES_MAX = 128,
    SIM_ROWS_MAX = 1024,
    SIM_TICK_MS = 100,
    SIM_ACK_MAX_MS = 200,
    SIM_PACE_PER_S = 2,
};

/* What happens in a history besides clean handovers. */
enum sim_trouble {
    SIM_CRASHES = 1 << 0, /* Also freezes past the session timeout, and commits that fail. */
    SIM_EMPTY_STORES = 1 << 1,
    SIM_OLD_STORES = 1 << 2, /* A backup is restored, or a power cut takes the last commits. */
    SIM_HELD_TARGETS = 1 << 3,
    SIM_PACED_TARGET = 1 << 4,
    SIM_MANY_TARGETS = 1 << 5,
    SIM_SKEW = 1 << 6, /* Of the instances' clocks, which also step, and of the producers'. */
    SIM_NEW_CONFIGS = 1 << 7,
    SIM_RETENTION = 1 << 8,
    SIM_RECREATION = 1 << 9,
};

/* Mistakes that the instances can be told to make, to show that the score notices. */
enum sim_mistake {
    SIM_NO_MISTAKE,
    SIM_COMMITS_ONCE_STORED,
    SIM_COMMITS_NO_MARKS,
    SIM_LETS_HELD_TARGETS_PIN,
    SIM_JUDGES_BY_OWN_CONFIG,
    SIM_DROPS_LAST_COPIES,
    SIM_TRUSTS_OFFSETS,
    SIM_RELEASES_A_TICK_EARLY,
    SIM_RESETS_PACE,
};

struct sim_score {
    int records, takeovers, resumed; /* `resumed`: takeovers that went on with the own store. */
    int lost, early, too_fast;
    int repeats;
    int stray_repeats; /* Of records that had left well before any handover. */
    int runaways;      /* Records delivered more often than anything went wrong. */
};

struct sim_record {
    struct record record;
    struct header headers[2];
    GString *value;
    char text[32];
    int target;
    int64_t appended_ms;
    int64_t delay_ms; /* -1: the configuration's. */
    int64_t deliver_at_ms;

    int deliveries, repeats_allowed;
    int64_t delivered_ms;
    bool left_out_of_order; /* While the owner was catching up, so one due sooner was unread. */
    bool has_left_kafka, had_no_copy, lost_a_store;
};

struct sim_source {
    enum source_role role;
    int64_t writer, lineage, configured_delay_ms;
    struct bookmark bookmark;
};

struct sim_row {
    struct sim_record *record;
    int source, target;
    struct place place;
    int64_t delay_ms;
    int64_t acked_at_ms; /* 0 unless it is in flight. */
};

struct sim_store {
    int source_count, row_count;
    struct sim_source sources[SIM_SOURCES_MAX];
    struct sim_row rows[SIM_ROWS_MAX];
};

struct sim_instance {
    struct sim *sim;
    const struct config *config;
    int64_t skew_ms, least_skew_ms;
    bool is_running;
    struct sim_store store, backup;
    struct pace pace;
    int64_t paced_at_ms;

    int owned; /* The source that it reads, or -1. */
    struct checkpoint checkpoint;
    int64_t fetch_offset;
    bool has_changes;
};

struct sim {
    GRand *random;
    unsigned troubles;
    enum sim_mistake mistake;
    bool is_traced;
    struct sim_score score;
    int64_t now_ms; /* The true time, which is the broker's. */
    struct arrival arrival;

    struct sim_record records[SIM_RECORDS];
    int first, low; /* The records at offset 0 of today's log, and at its start. */
    struct checkpoint committed;
    int64_t behind_at_ms; /* When the owner last had more to read than one fetch took. */
    int64_t safe_ms;      /* What left before this should never be repeated. */

    int target_count;
    bool is_held[SIM_TARGETS + 1];
    struct sim_instance instances[SIM_INSTANCES];
};

static inline int sim_pick(struct sim *sim, int count)
{
    return g_rand_int_range(sim->random, 0, count);
}

#define SIM_TRACE(sim, format, ...)                                                                \
    ((sim)->is_traced ? g_print("%" PRId64 " " format "\n", (sim)->now_ms, __VA_ARGS__) : (void)0)

static inline char sim_name(const struct sim_instance *instance)
{
    return (char)('A' + (instance - instance->sim->instances));
}

/* Runs the history that a seed stands for. */
struct sim_score sim_history(uint32_t seed, unsigned troubles, enum sim_mistake mistake,
                             struct config *const configs[SIM_CONFIGS]);

/* sim_kafka.c */
struct slice sim_target_name(int target);
void sim_append(struct sim *sim);
int64_t sim_low_offset(const struct sim *sim);
int64_t sim_end_offset(const struct sim *sim);
void sim_delete_before(struct sim *sim, int record);
struct checkpoint sim_read_checkpoint(const struct sim *sim);
void sim_deliver(struct sim_instance *instance, const struct sim_row *row);

/* sim_instance.c */
void sim_take(struct sim_instance *instance);
void sim_fetch(struct sim_instance *instance);
void sim_release(struct sim_instance *instance);
void sim_land(struct sim_instance *instance, int64_t until_ms);
void sim_commit(struct sim_instance *instance);
void sim_sweep(struct sim_instance *instance);

#endif
