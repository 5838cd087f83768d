#include "pairing.h"

#include "admin.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

enum { ASK_AGAIN_MS = 500, MEND_AGAIN_MS = 10000 };

static const retryd_config *config_of(const struct retryd_pairing *pairing)
{
    return pairing->assignment->publisher->config;
}

/* Names the own topic of a source, and returns false for an own topic. */
static bool is_source(const struct retryd_pairing *pairing, const char *topic,
                      char own[RETRYD_TOPIC_MAX + 1])
{
    return retryd_config_own_topic(config_of(pairing), topic, own, NULL) == 0 &&
           strcmp(own, topic) != 0;
}

static void forget(rd_kafka_topic_partition_list_t **list)
{
    if (*list)
        rd_kafka_topic_partition_list_destroy(*list);
    *list = NULL;
}

static void answer(struct retryd_pairing *pairing)
{
    retryd_assignment_accept(pairing->assignment, pairing->whole);
    forget(&pairing->whole);
}

void retryd_pairing_end(struct retryd_pairing *pairing)
{
    forget(&pairing->split);
    if (!pairing->whole)
        return;
    forget(&pairing->whole);
    pairing->whole = rd_kafka_topic_partition_list_new(0);
    answer(pairing);
}

void retryd_pairing_begin(struct retryd_pairing *pairing,
                          const rd_kafka_topic_partition_list_t *assigned)
{
    pairing->whole = rd_kafka_topic_partition_list_new(assigned->cnt);
    pairing->split = rd_kafka_topic_partition_list_copy(assigned);
    pairing->is_asked = false;
    pairing->ask_at_ms = pairing->mend_at_ms = 0;

    for (int i = 0; i < assigned->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = &assigned->elems[i];
        char own[RETRYD_TOPIC_MAX + 1];
        if (is_source(pairing, entry->topic, own) &&
            rd_kafka_topic_partition_list_del(pairing->split, own, entry->partition)) {
            rd_kafka_topic_partition_list_del(pairing->split, entry->topic, entry->partition);
            rd_kafka_topic_partition_list_add(pairing->whole, entry->topic, entry->partition);
            rd_kafka_topic_partition_list_add(pairing->whole, own, entry->partition);
        }
    }
    rd_kafka_topic_partition_list_sort(pairing->split, NULL, NULL);
    if (pairing->whole->cnt == 0)
        answer(pairing);
}

static void ask(struct retryd_pairing *pairing)
{
    const struct retryd_kafka *kafka = pairing->assignment->kafka;
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(config_of(pairing)->group, pairing->whole);
    rd_kafka_ListConsumerGroupOffsets(kafka->handle, &request, 1, NULL, kafka->queue);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    pairing->requests_in_flight++;
    pairing->is_asked = true;
}

/* Whoever has a source's last partition knows how many the own topic needs. */
static void mend(const struct retryd_pairing *pairing)
{
    const retryd_config *config = config_of(pairing);
    const struct retryd_kafka *kafka = pairing->assignment->kafka;
    const rd_kafka_topic_partition_list_t *split = pairing->split;
    for (int i = 0; i < split->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = &split->elems[i];
        if (i + 1 < split->cnt && strcmp(entry->topic, entry[1].topic) == 0)
            continue;
        retryd_log(config, LOG_WARNING,
                   "not reading %s [%" PRId32 "]: key order needs one consumer to hold that "
                   "partition of the source and of the own topic, so both need as many partitions",
                   entry->topic, entry->partition);
        char own[RETRYD_TOPIC_MAX + 1];
        if (!(config->flags & RETRYD_SKIP_TOPIC_CHECKS) && is_source(pairing, entry->topic, own))
            retryd_admin_ask_to_grow(kafka->handle, own, entry->partition + 1, NULL, kafka->queue);
    }
}

void retryd_pairing_serve(struct retryd_pairing *pairing)
{
    int64_t now_ms = retryd_clock_ms(CLOCK_MONOTONIC);
    if (pairing->whole && pairing->requests_in_flight == 0 && now_ms >= pairing->ask_at_ms)
        ask(pairing);
    if (pairing->split && now_ms >= pairing->mend_at_ms) {
        pairing->mend_at_ms = now_ms + MEND_AGAIN_MS;
        mend(pairing);
    }
}

void retryd_pairing_grown(struct retryd_pairing *pairing, rd_kafka_event_t *event)
{
    retryd_error error;
    if (retryd_admin_grown(event, &error))
        retryd_log(config_of(pairing), LOG_ERR, "cannot %s", error.text);
}

/* Finds a commit for each partition of whole, or says why not. */
static rd_kafka_resp_err_t commits_in(const struct retryd_pairing *pairing, rd_kafka_event_t *event,
                                      const rd_kafka_topic_partition_list_t **commits)
{
    if (rd_kafka_event_error(event))
        return rd_kafka_event_error(event);
    size_t count;
    const rd_kafka_group_result_t **groups =
        rd_kafka_ListConsumerGroupOffsets_result_groups(event, &count);
    if (count == 1 && rd_kafka_group_result_error(groups[0]))
        return rd_kafka_error_code(rd_kafka_group_result_error(groups[0]));
    *commits = count == 1 ? rd_kafka_group_result_partitions(groups[0]) : NULL;
    if (!*commits)
        return RD_KAFKA_RESP_ERR__BAD_MSG;
    for (int i = 0; i < pairing->whole->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = &pairing->whole->elems[i];
        const rd_kafka_topic_partition_t *commit =
            rd_kafka_topic_partition_list_find(*commits, entry->topic, entry->partition);
        if (!commit || commit->err)
            return commit ? commit->err : RD_KAFKA_RESP_ERR__BAD_MSG;
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Sets where the two entries start. Fails only when out of memory. */
static bool add_pair(struct retryd_assignment *assignment, rd_kafka_topic_partition_t *source,
                     rd_kafka_topic_partition_t *own,
                     const rd_kafka_topic_partition_list_t *commits)
{
    struct retryd_pair *pair = retryd_assignment_add_pair(assignment, source, own);
    if (!pair)
        return false;
    const rd_kafka_topic_partition_t *commit =
        rd_kafka_topic_partition_list_find(commits, source->topic, source->partition);
    int64_t position =
        rd_kafka_topic_partition_list_find(commits, own->topic, own->partition)->offset;
    int64_t in_table;
    retryd_table_read(&pair->table, &in_table,
                      (struct retryd_bytes){ commit->metadata, commit->metadata_size },
                      commit->offset);
    if (pair->table.is_set) {
        source->offset = pair->source->next_offset = pair->table.next;
        position = in_table < position ? in_table : position;
        pair->is_epoch_committed = pair->is_changed = true;
    }
    own->offset = position >= 0 ? position : RD_KAFKA_OFFSET_BEGINNING;
    pair->own->next_offset = position >= 0 ? position : -1;
    return true;
}

int retryd_pairing_loaded(struct retryd_pairing *pairing, rd_kafka_event_t *event,
                          retryd_error *error)
{
    pairing->requests_in_flight--;
    if (!pairing->whole || !pairing->is_asked)
        return 0;
    const rd_kafka_topic_partition_list_t *commits = NULL;
    rd_kafka_resp_err_t code = commits_in(pairing, event, &commits);
    if (code) {
        retryd_log(config_of(pairing), LOG_WARNING, "cannot read the group's commits: %s",
                   rd_kafka_err2str(code));
        pairing->ask_at_ms = retryd_clock_ms(CLOCK_MONOTONIC) + ASK_AGAIN_MS;
        return 0;
    }
    rd_kafka_topic_partition_t *entries = pairing->whole->elems;
    for (int i = 0; i < pairing->whole->cnt; i += 2) {
        if (!add_pair(pairing->assignment, &entries[i], &entries[i + 1], commits))
            return retryd_error_set(error, "out of memory");
    }
    answer(pairing);
    return 0;
}
