#include "assignment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

enum { COMMIT_INTERVAL_MS = 1000, ORDERED_COMMIT_INTERVAL_MS = 250 };

void retryd_assignment_init(struct retryd_assignment *assignment, struct retryd_kafka *kafka,
                            retryd_publisher *publisher)
{
    *assignment = (struct retryd_assignment){ .kafka = kafka,
                                              .publisher = publisher,
                                              .room.size = RETRYD_ROOM_MAX };
    TAILQ_INIT(&assignment->partitions);
}

static void drop_partitions(struct retryd_assignment *assignment, bool all)
{
    struct retryd_partition *partition = TAILQ_FIRST(&assignment->partitions);
    TAILQ_INIT(&assignment->partitions);
    for (struct retryd_partition *next; partition; partition = next) {
        next = TAILQ_NEXT(partition, link);
        if (!all && !partition->is_revoked) {
            TAILQ_INSERT_TAIL(&assignment->partitions, partition, link);
            continue;
        }
        int64_t offset = retryd_backlog_offset(&partition->backlog);
        if (offset != INT64_MAX)
            retryd_log(assignment->publisher->config, LOG_WARNING,
                       "giving up %s [%" PRId32 "] with wrappers unacknowledged: it will be read "
                       "again from offset %" PRId64,
                       partition->topic, partition->number, offset);
        retryd_publisher_forget(assignment->publisher, &partition->backlog);
        if (partition->owns_pair)
            free(partition->pair);
        retryd_partition_free(partition);
    }
    assignment->last_found = NULL;
    if (assignment->revoked)
        rd_kafka_topic_partition_list_destroy(assignment->revoked);
    assignment->revoked = NULL;
}

void retryd_assignment_clear(struct retryd_assignment *assignment)
{
    drop_partitions(assignment, true);
}

static bool matches(const struct retryd_partition *partition, const char *topic, int32_t number)
{
    return partition->number == number && strcmp(partition->topic, topic) == 0;
}

struct retryd_partition *retryd_assignment_find(struct retryd_assignment *assignment,
                                                const char *topic, int32_t number)
{
    /* Records come in runs from one partition. */
    struct retryd_partition *partition = assignment->last_found;
    if (partition && matches(partition, topic, number))
        return partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (matches(partition, topic, number))
            break;
    }
    return assignment->last_found = partition;
}

void retryd_assignment_start_at(struct retryd_assignment *assignment,
                                struct retryd_partition *partition, int64_t offset)
{
    if (partition->next_offset < 0) {
        partition->next_offset = offset;
        if (!partition->pair)
            assignment->next_commit_ms = 0;
    }
}

static void commit_failed(struct retryd_assignment *assignment, rd_kafka_resp_err_t code)
{
    assignment->commit_error = code;
    struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (partition->pair)
            partition->pair->is_changed = true;
    }
    if (code != RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE || !assignment->room.is_padded)
        retryd_log(assignment->publisher->config, LOG_WARNING, "cannot commit offsets: %s",
                   rd_kafka_err2str(code));
}

static void add_commit(const struct retryd_partition *partition,
                       rd_kafka_topic_partition_list_t *offsets)
{
    int64_t safe = retryd_backlog_offset(&partition->backlog);
    if (safe > partition->next_offset)
        safe = partition->next_offset;
    if (safe >= 0 && safe != partition->committed_offset)
        rd_kafka_topic_partition_list_add(offsets, partition->topic, partition->number)->offset =
            safe;
}

void retryd_assignment_commit(struct retryd_assignment *assignment)
{
    bool is_ordered = assignment->publisher->config->is_ordered;
    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (!is_ordered)
        assignment->next_commit_ms = now_ms + COMMIT_INTERVAL_MS;
    /* The broker does not check whose a partition is, and another member may have these by now. */
    bool is_lost = rd_kafka_assignment_lost(assignment->kafka->handle);
    assignment->commit_error =
        is_lost ? RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (is_lost)
        return;

    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(0);
    if (assignment->commits_in_flight == 0)
        assignment->room.is_padded = false;
    struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (partition->owns_pair)
            retryd_pair_add_commit(partition->pair, &assignment->room, offsets);
        else if (!partition->pair)
            add_commit(partition, offsets);
    }
    /* A copy that waits for its acknowledgements goes as soon as it has them. */
    if (is_ordered && offsets->cnt > 0)
        assignment->next_commit_ms = now_ms + ORDERED_COMMIT_INTERVAL_MS;
    if (offsets->cnt > 0) {
        rd_kafka_resp_err_t code = rd_kafka_commit_queue(assignment->kafka->handle, offsets,
                                                         assignment->kafka->queue, NULL, NULL);
        if (code)
            commit_failed(assignment, code);
        else
            assignment->commits_in_flight++;
    }
    rd_kafka_topic_partition_list_destroy(offsets);
}

static int learn_room(struct retryd_room *room, rd_kafka_resp_err_t code, retryd_error *error)
{
    if (!room->is_padded)
        return 0;
    room->is_padded = false;
    room->is_known = !code;
    if (code != RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE)
        return 0;
    if (room->size / 2 < RETRYD_ROOM_MIN)
        return retryd_error_set(error,
                                "key order keeps its blocked keys in the group's commits: raise "
                                "the broker's offset.metadata.max.bytes to %d, or at least %d",
                                RETRYD_ROOM_MAX, RETRYD_ROOM_MIN);
    room->size /= 2;
    return 0;
}

int retryd_assignment_committed(struct retryd_assignment *assignment, rd_kafka_event_t *event,
                                retryd_error *error)
{
    const rd_kafka_topic_partition_list_t *offsets = rd_kafka_event_topic_partition_list(event);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    int count = offsets && !code ? offsets->cnt : 0;

    for (int i = 0; i < count; i++) {
        const rd_kafka_topic_partition_t *result = &offsets->elems[i];
        struct retryd_partition *partition =
            retryd_assignment_find(assignment, result->topic, result->partition);
        if (result->err)
            code = result->err;
        else if (partition && partition->next_offset >= 0)
            partition->committed_offset = result->offset;
        if (!result->err && partition && partition->owns_pair)
            partition->pair->is_epoch_committed |= partition->pair->is_epoch_sent;
    }
    assignment->commits_in_flight--;
    assignment->commit_error = RD_KAFKA_RESP_ERR_NO_ERROR;
    if (code)
        commit_failed(assignment, code);
    return learn_room(&assignment->room, code, error);
}

/* Only on a change: before librdkafka 2.4, resuming a partition that is not paused rewinds it. */
static void set_paused(struct retryd_assignment *assignment, struct retryd_partition *partition,
                       bool paused)
{
    if (partition->is_paused == paused)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partition->topic, partition->number);
    rd_kafka_t *handle = assignment->kafka->handle;
    rd_kafka_resp_err_t code =
        paused ? rd_kafka_pause_partitions(handle, list) : rd_kafka_resume_partitions(handle, list);
    if (!code && !list->elems[0].err)
        partition->is_paused = paused;
    rd_kafka_topic_partition_list_destroy(list);
}

/* Answers a rebalance. A refusal means that the consumer is closing or has failed. */
static void answer(struct retryd_assignment *assignment, rd_kafka_topic_partition_list_t *list,
                   bool is_assign)
{
    rd_kafka_t *handle = assignment->kafka->handle;
    const char *protocol = rd_kafka_rebalance_protocol(handle);
    rd_kafka_resp_err_t code;

    if (protocol && strcmp(protocol, "COOPERATIVE") == 0) {
        rd_kafka_error_t *error = is_assign ? rd_kafka_incremental_assign(handle, list)
                                            : rd_kafka_incremental_unassign(handle, list);
        code = rd_kafka_error_code(error);
        rd_kafka_error_destroy(error);
    } else {
        code = rd_kafka_assign(handle, is_assign ? list : NULL);
        assignment->is_assigned = false;
    }
    assignment->is_assigned |= is_assign;
    if (code)
        retryd_log(assignment->publisher->config, LOG_WARNING, "cannot change the assignment: %s",
                   rd_kafka_err2str(code));
}

static void finish_revoking(struct retryd_assignment *assignment)
{
    /* librdkafka has this commit answered before it rejoins the group. */
    retryd_assignment_commit(assignment);
    struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        /* A pause would outlast the assignment. */
        if (partition->is_revoked)
            set_paused(assignment, partition, false);
    }
    answer(assignment, assignment->revoked, false);
    drop_partitions(assignment, false);
}

static bool may_finish_revoking(const struct retryd_assignment *assignment)
{
    if (retryd_clock_ms(CLOCK_MONOTONIC) >= assignment->revoke_by_ms ||
        rd_kafka_assignment_lost(assignment->kafka->handle))
        return true;
    const struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (partition->is_revoked && !TAILQ_EMPTY(&partition->backlog.parcels))
            return false;
    }
    return true;
}

static struct retryd_partition *add_partition(struct retryd_assignment *assignment,
                                              const rd_kafka_topic_partition_t *entry)
{
    struct retryd_partition *partition = retryd_partition_new(entry->topic, entry->partition);
    if (partition)
        TAILQ_INSERT_TAIL(&assignment->partitions, partition, link);
    return partition;
}

struct retryd_pair *retryd_assignment_add_pair(struct retryd_assignment *assignment,
                                               const rd_kafka_topic_partition_t *source,
                                               const rd_kafka_topic_partition_t *own)
{
    struct retryd_pair *pair = calloc(1, sizeof *pair);
    if (!pair)
        return NULL;
    pair->source = add_partition(assignment, source);
    pair->own = add_partition(assignment, own);
    if (!pair->source || !pair->own) {
        free(pair);
        return NULL;
    }
    pair->source->pair = pair->own->pair = pair;
    pair->source->owns_pair = true;
    return pair;
}

void retryd_assignment_accept(struct retryd_assignment *assignment,
                              rd_kafka_topic_partition_list_t *list)
{
    answer(assignment, list, true);
}

int retryd_assignment_rebalance(struct retryd_assignment *assignment, rd_kafka_event_t *event,
                                int64_t revoke_by_ms, retryd_error *error)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    bool is_assign = rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (assignment->revoked)
        finish_revoking(assignment);

    for (int i = 0; i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = &list->elems[i];
        struct retryd_partition *partition =
            retryd_assignment_find(assignment, entry->topic, entry->partition);
        if (partition)
            partition->is_revoked = !is_assign;
        else if (is_assign && !add_partition(assignment, entry))
            return retryd_error_set(error, "out of memory");
    }
    if (is_assign) {
        answer(assignment, list, true);
    } else {
        assignment->revoked = rd_kafka_topic_partition_list_copy(list);
        assignment->revoke_by_ms = revoke_by_ms;
    }
    return 0;
}

void retryd_assignment_serve(struct retryd_assignment *assignment, bool pause_all)
{
    if (assignment->revoked && may_finish_revoking(assignment))
        finish_revoking(assignment);

    struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link)
        set_paused(assignment, partition,
                   pause_all || partition->backlog.held_count > 0 || partition->is_crowded);

    if (assignment->commits_in_flight == 0 &&
        retryd_clock_ms(CLOCK_MONOTONIC) >= assignment->next_commit_ms)
        retryd_assignment_commit(assignment);
}

bool retryd_assignment_is_ready(const struct retryd_assignment *assignment)
{
    const struct retryd_partition *partition;
    TAILQ_FOREACH (partition, &assignment->partitions, link) {
        if (partition->committed_offset < 0)
            return false;
    }
    return assignment->is_assigned && !assignment->revoked;
}
