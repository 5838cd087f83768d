/* A consumer's dealings with its group, as librdkafka has them. */
#include "consumer.h"
#include "history.h"

enum { HEARTBEAT_MS = 1000, POLL_MS = 100, ANSWER_WAIT_MS = 5000 };

/* A commit, or a question about commits. */
struct errand {
    int question; /* 0 for a commit. */
    struct partition_offset *offsets;
    size_t count;
    int64_t deadline_us;
    bool is_sent;
    enum commit_result result;
};

static bool is_in_touch(const struct consumer *consumer)
{
    return hears(consumer->host, brokers.coordinator);
}

static void move_to(struct consumer *consumer, enum standing standing)
{
    consumer->standing = standing;
    timer_hasten(&consumer->attend, latency_us());
}

static void send_errand(struct consumer *consumer, struct errand *errand)
{
    errand->is_sent = true;
    for (size_t i = 0; i < errand->count && errand->question; i++) {
        struct partition_offset *each = &errand->offsets[i];
        const struct partition *partition = partition_find(each->topic, each->partition);
        each->offset = partition ? partition->committed : -1;
        each->metadata = partition && partition->metadata.data ? partition->metadata : slice_of("");
    }
    /* One that has waited for the coordinator goes under the generation of today. */
    if (!errand->question && takes_effect())
        errand->result = coordinator_commit(consumer->member, consumer->generation, errand->offsets,
                                            errand->count);
}

static void run_errand(struct consumer *consumer)
{
    struct errand *errand = g_queue_peek_head(&consumer->errands);
    if (!errand)
        return;
    if (!errand->is_sent && reaches(consumer->host, brokers.coordinator)) {
        send_errand(consumer, errand);
        timer_hasten(&consumer->attend, latency_us());
        return;
    }
    bool is_answered = errand->is_sent && is_in_touch(consumer);
    timer_hasten(&consumer->attend, is_answered ? latency_us() : MS(POLL_MS));
    if (!is_answered && world.now_us < errand->deadline_us)
        return;

    g_queue_pop_head(&consumer->errands);
    const struct consumer_events *events = consumer->events;
    events->batch_end(consumer->context);
    enum commit_result result = is_answered ? errand->result : COMMIT_FAILED;
    if (!errand->question)
        events->commit_done(consumer->context, result, result == COMMIT_DONE ? NULL : "refused");
    else if (!is_answered)
        events->committed(consumer->context, NULL, 0, "the group's coordinator does not answer");
    else if (errand->question == consumer->questions)
        events->committed(consumer->context, errand->offsets, errand->count, NULL);
}

static void take_back(struct consumer *consumer, bool is_lost)
{
    TELL("is told to give up its partitions%s", is_lost ? ", which it has lost" : "");
    consumer->standing = STANDING_TO_GIVE_UP;
    consumer->is_lost = is_lost;
    consumer->joins_again = false;
    if (is_lost)
        consumer->member = NULL;
    consumer->events->batch_end(consumer->context);

    /* librdkafka pauses them first. */
    const struct member *had = &consumer->had;
    for (size_t i = 0; i < had->count; i++)
        consumer_pause(consumer, had->assigned[i].topic, had->assigned[i].partition);
    consumer->events->revoked(consumer->context, is_lost);
}

static void beat(struct consumer *consumer)
{
    struct member *member = consumer->member;
    bool is_steady = member && consumer->standing == STANDING_STEADY;
    consumer->beat_us = world.now_us + MS(HEARTBEAT_MS);
    if (member && reaches(consumer->host, brokers.coordinator))
        member->heard_us = world.now_us;
    bool has_timed_out = world.now_us - consumer->answered_us > MS(SESSION_MS);
    if (is_steady && (has_timed_out || (is_in_touch(consumer) && !member->is_known)))
        take_back(consumer, true);
    else if (is_steady &&
             (consumer->joins_again || (is_in_touch(consumer) && group.is_rebalancing)))
        take_back(consumer, false);
    if (is_in_touch(consumer))
        consumer->answered_us = world.now_us;
}

static void await_assignment(struct consumer *consumer)
{
    const struct member *member = consumer->member;
    if (member->is_joining || !is_in_touch(consumer)) {
        timer_hasten(&consumer->attend, MS(between(1, POLL_MS)));
    } else if (!member->is_known || (group.is_rebalancing && one_in(2))) {
        move_to(consumer, STANDING_TO_JOIN);
    } else {
        consumer->standing = STANDING_TO_ACCEPT;
        consumer->generation = member->generation;
        consumer->answered_us = world.now_us;
        consumer->is_lost = false;
        consumer->had = *member;
        for (size_t i = 0; i < member->count; i++)
            TELL("is assigned %s [%d]", member->assigned[i].topic, member->assigned[i].partition);
        consumer->events->batch_end(consumer->context);
        consumer->events->assigned(consumer->context, consumer->had.assigned, member->count);
    }
}

static void leave(struct consumer *consumer)
{
    if (consumer->standing == STANDING_STEADY) {
        take_back(consumer, false);
    } else if (consumer->standing <= STANDING_JOINING && consumer->errands.length == 0) {
        if (reaches(consumer->host, brokers.coordinator) && takes_effect())
            coordinator_leave(consumer->member);
        consumer->standing = STANDING_LEFT;
    }
}

void member_attend(void *context)
{
    struct consumer *consumer = context;
    run_errand(consumer);
    if (consumer->is_leaving) {
        leave(consumer);
    } else if (consumer->standing == STANDING_JOINING) {
        await_assignment(consumer);
    } else if (consumer->standing == STANDING_TO_JOIN && !is_in_touch(consumer)) {
        timer_hasten(&consumer->attend, MS(POLL_MS));
    } else if (consumer->standing == STANDING_TO_JOIN && takes_effect()) {
        consumer->member = coordinator_join(consumer->member, consumer->host, consumer->topics);
        move_to(consumer, STANDING_JOINING);
    }

    if (consumer->standing >= STANDING_TO_ACCEPT && consumer->standing < STANDING_LEFT) {
        if (world.now_us >= consumer->beat_us)
            beat(consumer);
        timer_hasten(&consumer->attend, consumer->beat_us - world.now_us);
    }
}

void consumer_join(struct consumer *consumer, const struct config *config)
{
    consumer->joins_again = consumer->topics != NULL;
    if (consumer->joins_again)
        return;
    consumer->topics = keep((g_strv_length(config->topics) + 1) * sizeof(char *));
    for (size_t i = 0; config->topics[i]; i++)
        consumer->topics[i] = keep_text("%s", config->topics[i]);
    move_to(consumer, STANDING_TO_JOIN);
}

void consumer_accept(struct consumer *consumer, const struct partition_offset *starts, size_t count)
{
    if (consumer->standing != STANDING_TO_ACCEPT)
        blame("misuse", "it accepts partitions that are not on offer");
    for (size_t i = 0; i < count; i++)
        consumer_follow(consumer, &starts[i]);
    consumer->accepted_us = world.now_us;
    move_to(consumer, STANDING_STEADY);
}

void consumer_give_up(struct consumer *consumer)
{
    consumer_drop_feeds(consumer);
    if (consumer->standing == STANDING_TO_GIVE_UP)
        move_to(consumer, STANDING_TO_JOIN);
    else if (consumer->standing == STANDING_TO_ACCEPT)
        move_to(consumer, STANDING_STEADY);
}

static struct errand *add_errand(struct consumer *consumer, const struct partition_offset *offsets,
                                 size_t count, int64_t wait_ms)
{
    struct errand *errand = keep(sizeof *errand);
    *errand = (struct errand){ 0, keep(count * sizeof *offsets), count, world.now_us + MS(wait_ms),
                               .result = COMMIT_FAILED };
    for (size_t i = 0; i < count; i++)
        errand->offsets[i] = (struct partition_offset){ keep_slice(slice_of(offsets[i].topic)).data,
                                                        offsets[i].partition, offsets[i].offset,
                                                        keep_slice(offsets[i].metadata) };
    g_queue_push_tail(&consumer->errands, errand);
    timer_hasten(&consumer->attend, latency_us());
    return errand;
}

void consumer_commit(struct consumer *consumer, const struct partition_offset *offsets,
                     size_t count)
{
    add_errand(consumer, offsets, count, SESSION_MS)->is_sent = consumer->is_lost;
}

void consumer_ask_committed(struct consumer *consumer, const struct partition_offset *partitions,
                            size_t count)
{
    add_errand(consumer, partitions, count, ANSWER_WAIT_MS)->question = ++consumer->questions;
}

void consumer_leave(struct consumer *consumer)
{
    consumer->is_leaving = true;
    timer_hasten(&consumer->attend, latency_us());
}

bool consumer_has_left(const struct consumer *consumer)
{
    return consumer->standing == STANDING_LEFT;
}

char *consumer_member_id(const struct consumer *consumer)
{
    return g_strdup(consumer->member ? consumer->member->id : "");
}

const char *consumer_fatal_error(const struct consumer *consumer)
{
    return NULL;
}
