/* A seeded history: traffic and trouble for a while, then calm until nothing waits. */
#include "base/clock.h"
#include "sim.h"

enum {
    START_MS = 100000,
    TROUBLE_MS = 20000,
    CALM_MAX_MS = 300000,
    COMMIT_INTERVAL_MS = 500,
    SWEEP_INTERVAL_MS = 3000,
    /* A target that is overdue by less pins the floor of the others. */
    HELD_AFTER_MS = 1000,
};

struct history {
    struct sim sim;
    struct config *const *configs;
    struct sim_instance *owner;
    int upsets; /* How many things have happened that may repeat a record. */
};

static bool happens(struct sim *sim, unsigned trouble, int every_ms)
{
    return (sim->troubles & trouble) && sim_pick(sim, every_ms / SIM_TICK_MS) == 0;
}

static void commit(struct history *history)
{
    struct sim *sim = &history->sim;
    if (!history->owner->has_changes)
        return;
    sim_commit(history->owner);
    if (!history->owner->has_changes && sim->now_ms - sim->behind_at_ms > HELD_AFTER_MS)
        sim->safe_ms = sim->now_ms - HELD_AFTER_MS - SIM_ACK_MAX_MS;
}

static void end_ownership(struct history *history, bool is_clean)
{
    struct sim *sim = &history->sim;
    if (is_clean) {
        sim_land(history->owner, NEVER);
        commit(history);
    }
    SIM_TRACE(sim, "%c %s", sim_name(history->owner), is_clean ? "hands over" : "is cut off");
    history->owner->owned = -1;
    history->owner = NULL;
    history->upsets++;
    for (struct sim_record *record = sim->records; record < sim->records + sim->score.records;
         record++)
        record->repeats_allowed +=
            record->left_out_of_order || record->delivered_ms >= sim->safe_ms;
}

static void forget_flights(struct sim_store *store)
{
    for (int i = 0; i < store->row_count; i++)
        store->rows[i].acked_at_ms = 0;
}

static void lose_store(struct history *history, struct sim_store *store)
{
    for (int i = 0; i < store->row_count; i++)
        store->rows[i].record->lost_a_store = true;
    store->source_count = store->row_count = 0;
    history->upsets++;
}

static void stop(struct history *history, struct sim_instance *instance)
{
    struct sim *sim = &history->sim;
    bool is_clean = !(sim->troubles & SIM_CRASHES) || sim_pick(sim, 3) == 0;
    if (instance == history->owner)
        end_ownership(history, is_clean);
    if (is_clean)
        sim_land(instance, NEVER);
    forget_flights(&instance->store);
    instance->is_running = false;
    history->upsets++;

    if ((sim->troubles & SIM_EMPTY_STORES) && sim_pick(sim, 2) == 0) {
        lose_store(history, &instance->store);
    } else if ((sim->troubles & SIM_OLD_STORES) && sim_pick(sim, 2) == 0) {
        lose_store(history, &instance->store);
        instance->store = instance->backup;
        forget_flights(&instance->store);
    }
}

static void start(struct history *history, struct sim_instance *instance)
{
    struct sim *sim = &history->sim;
    if (instance->is_running)
        return;
    instance->is_running = true;
    instance->config =
        history->configs[sim->troubles & SIM_NEW_CONFIGS ? sim_pick(sim, SIM_CONFIGS) : 0];
    instance->pace = (struct pace){ 0 };
    instance->paced_at_ms = 0;
    sim_sweep(instance);
}

static void assign(struct history *history, struct sim_instance *instance)
{
    start(history, instance);
    history->owner = instance;
    history->sim.score.takeovers++;
    history->sim.behind_at_ms = history->sim.now_ms;
    sim_take(instance);
    SIM_TRACE(&history->sim, "%c takes over at %" PRId64 " with %d rows", sim_name(instance),
              instance->fetch_offset, instance->store.row_count);
    commit(history);
}

/* The group rebalances when a topic goes. The broker deletes its commits, but the owner's last one
 * may come after that. */
static void recreate_topic(struct history *history)
{
    struct sim *sim = &history->sim;
    /* Until a record has been committed there is no anchor, and nothing tells two logs apart. */
    if (sim->committed.anchor.offset < 0)
        return;
    sim_delete_before(sim, sim->score.records);
    sim->first = sim->low;
    checkpoint_parse(&sim->committed, -1, NO_SLICE);
    if (history->owner) {
        history->owner->has_changes = true;
        end_ownership(history, sim_pick(sim, 2));
    }
    history->upsets++;
}

static void step_clock(struct sim *sim, struct sim_instance *instance)
{
    instance->skew_ms = sim_pick(sim, 8000) - 4000;
    instance->least_skew_ms = MIN(instance->least_skew_ms, instance->skew_ms);
}

static void make_trouble(struct history *history)
{
    struct sim *sim = &history->sim;
    struct sim_instance *someone = &sim->instances[sim_pick(sim, SIM_INSTANCES)];
    for (int i = sim_pick(sim, 7) == 0 ? 1 + sim_pick(sim, 4) : 0; i > 0; i--) {
        if (sim->score.records < SIM_RECORDS)
            sim_append(sim);
    }

    if (history->owner && sim_pick(sim, 50) == 0)
        end_ownership(history, !(sim->troubles & SIM_CRASHES) || sim_pick(sim, 2));
    else if (someone->is_running && sim_pick(sim, 12) == 0)
        stop(history, someone);
    else if (sim_pick(sim, 12) == 0)
        start(history, someone);
    else if (!history->owner && sim_pick(sim, 4) == 0)
        assign(history, someone);

    if (happens(sim, SIM_OLD_STORES, 2000))
        someone->backup = someone->store;
    if (happens(sim, SIM_HELD_TARGETS, 6000 / sim->target_count))
        sim->is_held[sim_pick(sim, sim->target_count)] ^= true;
    /* The dead-letter topic can be out of reach as well. */
    if (happens(sim, SIM_NEW_CONFIGS, 8000))
        sim->is_held[SIM_DEAD_LETTERS] ^= true;
    if (happens(sim, SIM_SKEW, 3000))
        step_clock(sim, someone);
    if (happens(sim, SIM_RETENTION, 6000)) {
        sim_delete_before(sim, sim->low + sim_pick(sim, sim->score.records - sim->low + 1));
        history->upsets++;
    }
    if (happens(sim, SIM_RECREATION, 10000))
        recreate_topic(history);
}

static void tick(struct history *history)
{
    struct sim *sim = &history->sim;
    sim->now_ms += SIM_TICK_MS;
    for (struct sim_instance *it = sim->instances; it < sim->instances + SIM_INSTANCES; it++) {
        if (!it->is_running)
            continue;
        sim_land(it, sim->now_ms);
        if (it == history->owner && sim->now_ms % COMMIT_INTERVAL_MS == 0)
            commit(history);
        if (it == history->owner)
            sim_fetch(it);
        if (sim->now_ms % SWEEP_INTERVAL_MS == 0)
            sim_sweep(it);
        sim_release(it);
    }
}

static bool is_settled(const struct history *history)
{
    const struct sim *sim = &history->sim;
    int rows = 0;
    for (int i = 0; i < SIM_INSTANCES; i++)
        rows += sim->instances[i].store.row_count;
    return rows == 0 && !history->owner->has_changes && sim->now_ms - sim->behind_at_ms > 1000;
}

static void settle(struct history *history)
{
    struct sim *sim = &history->sim;
    memset(sim->is_held, 0, sizeof sim->is_held);
    if (!history->owner)
        assign(history, &sim->instances[sim_pick(sim, SIM_INSTANCES)]);
    for (int i = 0; i < SIM_INSTANCES; i++)
        start(history, &sim->instances[i]);
    do
        tick(history);
    while (!is_settled(history) && sim->now_ms < START_MS + CALM_MAX_MS);
}

static void keep_score(struct history *history)
{
    struct sim_score *score = &history->sim.score;
    for (int i = 0; i < score->records; i++) {
        const struct sim_record *record = &history->sim.records[i];
        /* Nobody can deliver what both Kafka and the store that had it have lost. */
        bool has_no_copy = record->has_left_kafka && (record->had_no_copy || record->lost_a_store);
        int repeats = MAX(record->deliveries - 1, 0);
        SIM_TRACE(&history->sim, "record %d: %d deliveries, %d repeats allowed%s", i,
                  record->deliveries, record->repeats_allowed, has_no_copy ? ", no copy" : "");
        score->lost += record->deliveries == 0 && !has_no_copy;
        score->repeats += repeats;
        score->stray_repeats += MAX(repeats - record->repeats_allowed, 0);
        score->runaways += repeats > history->upsets;
        g_string_free(record->value, TRUE);
    }
}

struct sim_score sim_history(uint32_t seed, unsigned troubles, enum sim_mistake mistake,
                             struct config *const configs[SIM_CONFIGS])
{
    g_autofree struct history *history = g_new0(struct history, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    history->configs = configs;
    struct sim *sim = &history->sim;
    sim->random = random;
    sim->troubles = troubles;
    sim->mistake = mistake;
    sim->is_traced = g_getenv("SIMULATION_TRACE") != NULL;
    sim->now_ms = sim->safe_ms = START_MS;
    sim->target_count = troubles & SIM_MANY_TARGETS ? SIM_TARGETS : 3;
    arrival_init(&sim->arrival);
    checkpoint_parse(&sim->committed, -1, NO_SLICE);
    for (int i = 0; i < SIM_INSTANCES; i++) {
        sim->instances[i].sim = sim;
        sim->instances[i].owned = -1;
        if (troubles & SIM_SKEW)
            step_clock(sim, &sim->instances[i]);
    }

    while (sim->now_ms < START_MS + TROUBLE_MS) {
        make_trouble(history);
        tick(history);
    }
    settle(history);
    keep_score(history);
    arrival_clear(&sim->arrival);
    return sim->score;
}
