/* Faults that strike the brokers or a topic. */
#include "consumer.h"
#include "disk.h"
#include "engine.h"
#include "faults.h"
#include "history.h"
#include "traffic.h"

enum { READING_WAIT_MS = 12000 };

static struct topic *any_tier(void)
{
    return topic_find(tier_names[between(0, TIERS - 1)]);
}

/* Stopped, its roles move at once. Killed or cut off, they move when the others notice. */
static int64_t lose_broker(struct fault *fault)
{
    if (fault->step == 0) {
        fault->choice = (int)between(0, BROKERS - 1);
        brokers.is_down[fault->choice] = true;
        return one_in(2) ? 0 : between(0, 8000);
    }
    if (fault->step == 1) {
        brokers_elect(fault->choice);
        return between(0, 3000);
    }
    brokers.is_down[fault->choice] = false;
    return FAULT_OVER;
}

static int64_t lose_all_brokers(struct fault *fault)
{
    for (int broker = 0; broker < BROKERS; broker++)
        brokers.is_down[broker] = fault->step == 0;
    return fault->step > 0 ? FAULT_OVER : one_in(20) ? 130000 : between(500, 10000);
}

static int64_t move_leaders(struct fault *fault)
{
    brokers_elect(-1);
    return FAULT_OVER;
}

static int64_t lose_acks(struct fault *fault)
{
    brokers.loses_acks = fault->step == 0;
    return fault->step > 0 ? FAULT_OVER : between(100, 4000);
}

/* Not beside a wrong clock: a node learns the brokers' time by writing to the state topic. */
static int64_t forbid(struct fault *fault)
{
    const char *topic = world.is_gentle || one_in(2) ? DEAD_LETTERS : one_in(2) ? PROGRESS : STATE;
    brokers.forbidden = fault->step == 0 ? topic : NULL;
    if (brokers.forbidden)
        TELL("nodes may not write to %s", topic);
    return fault->step > 0 ? FAULT_OVER : between(1000, 12000);
}

static int64_t replace_target(struct fault *fault)
{
    if (fault->step > 0) {
        traffic_create_target(DOOMED);
        return FAULT_OVER;
    }
    ledger.was_doomed = true;
    topic_delete(topic_find(target_names[DOOMED]));
    return one_in(2) ? between(0, 100) : between(4000, 14000);
}

/* What no store has would be lost with the log, whatever retryd did. */
static bool is_stored(const struct topic *topic)
{
    EACH (host) {
        if (disk_of(host)->is_damaged ||
            (topic && host->engine && engine_has_overflow(host->engine, topic->name)))
            return false;
    }
    for (int i = 0; topic && i < topic->count; i++) {
        if (!consumers_have_read(&topic->partitions[i]))
            return false;
    }
    return topic && !world.has_small_stores;
}

/* The first step of a fault that drops a retry topic's records. Returns 0 if it may go ahead. */
static int64_t await_reading(struct fault *fault)
{
    if (fault->choice == 0)
        fault->choice = (int)between(1, TIERS);
    const char *name = tier_names[fault->choice - 1];
    bool is_ready = is_stored(topic_find(name));
    if (!is_ready && world.now_us - fault->began_us < MS(READING_WAIT_MS)) {
        traffic_avoid(name);
        return FAULT_AGAIN;
    }
    traffic_avoid(NULL);
    if (is_ready)
        ledger_note_last_copies(topic_find(name));
    return is_ready ? 0 : FAULT_MISSED;
}

static int64_t trim_tier(struct fault *fault)
{
    int64_t result = await_reading(fault);
    if (result != 0)
        return result;
    struct topic *topic = topic_find(tier_names[fault->choice - 1]);
    for (int i = 0; i < topic->count; i++) {
        int64_t high = partition_high(&topic->partitions[i]);
        partition_trim(&topic->partitions[i], one_in(2) ? high : between(0, high));
    }
    return FAULT_OVER;
}

static int64_t replace_tier(struct fault *fault)
{
    int64_t result = fault->step == 0 ? await_reading(fault) : 0;
    if (result != 0)
        return result;
    const char *name = tier_names[fault->choice - 1];
    if (fault->step == 0) {
        topic_delete(topic_find(name));
        return between(0, 300);
    }

    /* An operator does it, or else retryd. */
    const char *const settings[] = { "message.timestamp.type",
                                     "LogAppendTime",
                                     "retention.ms",
                                     "-1",
                                     "max.message.bytes",
                                     "2000000",
                                     NULL };
    if (one_in(2) && !topic_find(name))
        topic_create(name, (int)between(1, 3), settings);
    return FAULT_OVER;
}

static int64_t delete_progress(struct fault *fault)
{
    struct topic *topic = topic_find(PROGRESS);
    if (!topic)
        return FAULT_MISSED;
    topic_delete(topic);
    ledger.progress_lost_us = world.now_us;
    return FAULT_OVER;
}

static int64_t add_partition(struct fault *fault)
{
    struct topic *topic = one_in(4) ? topic_find(DEAD_LETTERS) : any_tier();
    if (!topic || topic->count == PARTITIONS_MAX)
        return FAULT_MISSED;
    topic_grow(topic, topic->count + 1);
    return FAULT_OVER;
}

static int64_t transact(struct fault *fault)
{
    struct topic *topic = any_tier();
    for (int i = 0; topic && i < topic->count; i++)
        traffic_transact(&topic->partitions[i], one_in(3));
    return topic ? FAULT_OVER : FAULT_MISSED;
}

static int64_t clean(struct fault *fault)
{
    brokers_clean();
    return FAULT_OVER;
}

const struct fault_kind kafka_faults[] = {
    { "lose a broker", lose_broker, 3, BROKER | HINDERS, BROKER },
    { "lose all brokers", lose_all_brokers, 1, BROKER | HINDERS, BROKER },
    { "move the leaders", move_leaders, 2, GENTLE },
    { "lose acknowledgements", lose_acks, 3 },
    { "forbid a topic", forbid, 2, GENTLE | RIGHTS, RIGHTS | CLOCK },
    { "replace a target", replace_target, 3, TARGET, TARGET },
    { "trim a retry topic", trim_tier, 4, LOG, LOG | TRANSACTION },
    { "replace a retry topic", replace_tier, 4, LOG, LOG | TRANSACTION },
    { "delete the progress topic", delete_progress, 1 },
    { "add a partition", add_partition, 1, GENTLE },
    { "transactions", transact, 3, GENTLE | TRANSACTION },
    { "compaction and retention", clean, 3, GENTLE },
    { NULL },
};
