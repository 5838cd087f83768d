/* Fetching, as librdkafka does it. Records wait in a queue before the loop gets them. An offset
 * that is out of range starts again at the beginning, and a topic that was made again is read on
 * in silence. The end of a partition shows only in a fetch that has no records of it. */
#include "consumer.h"

#include "history.h"

enum { FETCH_WAIT_MS = 250, RETRY_MS = 200, GATHER_MS = 20, READ_FOR_MS = 1500 };

struct feed {
    const char *topic;
    int32_t index;
    struct partition *partition; /* What it last fetched from. */
    int64_t next;                /* -1: the beginning. */
    int64_t low, high, told_end;
    int64_t not_before_us;
    bool is_paused, told_missing;
    bool may_have_skipped; /* Its topic was made again, and it has not been at the start since. */
    bool is_under_way;     /* It has fetched since it was placed. */

    GQueue fetched; /* struct entry */
    int64_t fetched_end;
    bool has_fetched_missing;

    int64_t handed_end, handed_end_us;
};

static GPtrArray *consumers;

void consumers_begin(void)
{
    consumers = keep_list();
}

static struct feed *feed_of(const struct consumer *consumer, const char *topic, int32_t index)
{
    for (guint i = 0; i < consumer->feeds->len; i++) {
        struct feed *feed = consumer->feeds->pdata[i];
        if (feed->index == index && g_str_equal(feed->topic, topic))
            return feed;
    }
    return NULL;
}

static void drop_fetched(struct feed *feed)
{
    g_queue_clear(&feed->fetched);
    feed->fetched_end = -1;
}

static bool has_fetched(const struct feed *feed)
{
    return feed->fetched.length > 0 || feed->fetched_end >= 0 || feed->has_fetched_missing;
}

/* Whether it can be fetched now. If not, arranges the next try. */
static bool is_ready(struct consumer *consumer, struct feed *feed)
{
    if (feed->is_paused)
        return false;
    if (feed->partition && feed->partition->topic->is_deleted) {
        feed->partition = NULL;
        feed->may_have_skipped = true;
        feed->handed_end = -1;
        feed->not_before_us = world.now_us + MS(between(0, 3000));
    }
    if (world.now_us < feed->not_before_us) {
        timer_hasten(&consumer->fetch, feed->not_before_us - world.now_us);
        return false;
    }
    if (!feed->partition)
        feed->partition = partition_find(feed->topic, feed->index);
    if (!hears(consumer->host, feed->partition ? feed->partition->leader : brokers.coordinator)) {
        timer_hasten(&consumer->fetch, MS(RETRY_MS));
        return false;
    }
    feed->has_fetched_missing |= !feed->partition && !feed->told_missing;
    feed->told_missing = !feed->partition;
    return feed->partition != NULL;
}

/* Returns whether the broker had anything for it. */
static bool fetch_records(struct feed *feed)
{
    const struct partition *partition = feed->partition;
    feed->low = partition->low;
    feed->high = partition_high(partition);
    if (feed->next < feed->low || feed->next > feed->high)
        feed->next = feed->low;
    if (feed->may_have_skipped && feed->next == feed->low) {
        feed->may_have_skipped = false;
        feed->handed_end = -1;
    }
    /* One that starts at the very end gets no record that could show it another log. */
    feed->may_have_skipped |=
        !feed->is_under_way && feed->next == feed->high && feed->next > feed->low;
    feed->is_under_way = true;
    int64_t from = feed->next, most = one_in(4) ? between(1, 4) : 1000;
    for (; feed->next < MIN(partition_stable(partition), from + most); feed->next++) {
        struct entry *entry = partition->entries->pdata[feed->next];
        if (entry->kind == ENTRY_RECORD)
            g_queue_push_tail(&feed->fetched, entry);
    }
    return feed->next > from;
}

static void fetch(void *context)
{
    struct consumer *consumer = context;
    bool returns[BROKERS] = { false }, waits[BROKERS] = { false };
    struct feed *ended[2 * ASSIGNED_MAX];
    size_t ended_count = 0;
    for (guint i = 0; i < consumer->feeds->len; i++) {
        struct feed *feed = consumer->feeds->pdata[i];
        if (feed->fetched_end >= 0 || !is_ready(consumer, feed))
            continue;
        if (fetch_records(feed)) {
            returns[feed->partition->leader] = true;
            timer_hasten(&consumer->fetch, 2 * latency_us());
        } else if (feed->told_end != feed->next) {
            ended[ended_count++] = feed;
        }
    }

    for (size_t i = 0; i < ended_count; i++) {
        int broker = ended[i]->partition->leader;
        int64_t *ends_us = &consumer->poll_ends_us[broker];
        if (*ends_us == 0)
            *ends_us = world.now_us + MS(FETCH_WAIT_MS);
        waits[broker] = !returns[broker] && world.now_us < *ends_us;
        if (waits[broker])
            timer_hasten(&consumer->fetch, *ends_us - world.now_us);
        else
            ended[i]->told_end = ended[i]->fetched_end = ended[i]->next;
    }
    for (int broker = 0; broker < BROKERS; broker++)
        consumer->poll_ends_us[broker] *= waits[broker];
    for (guint i = 0; i < consumer->feeds->len; i++) {
        if (has_fetched(consumer->feeds->pdata[i]) && !consumer->hand_over.slot)
            timer_set(&consumer->hand_over, latency_us() + MS(between(0, GATHER_MS)));
    }
}

static void hand_over_one(struct consumer *consumer, struct feed *feed)
{
    const struct entry *entry = g_queue_pop_head(&feed->fetched);
    if (entry) {
        /* The engine may not keep what it is lent. */
        g_autofree char *value = g_memdup2(entry->record.value.data, entry->record.value.size);
        struct record record = entry->record;
        if (value)
            record.value.data = value;
        consumer->events->record(consumer->context, &record);
    } else if (feed->fetched_end >= 0) {
        const struct partition_offset end = { feed->topic, feed->index, feed->fetched_end };
        if (feed->handed_end != end.offset && feed->partition)
            feed->handed_end_us = world.now_us;
        feed->handed_end = feed->partition ? end.offset : -1;
        feed->fetched_end = -1;
        timer_hasten(&consumer->fetch, latency_us());
        consumer->events->end(consumer->context, &end);
    } else {
        feed->has_fetched_missing = false;
        if (consumer->events->missing)
            consumer->events->missing(consumer->context, feed->topic);
    }
}

static void hand_over(void *context)
{
    struct consumer *consumer = context;
    g_autoptr(GPtrArray) feeds = g_ptr_array_copy(consumer->feeds, NULL, NULL);
    int64_t left = one_in(8) ? between(1, 5) : INT64_MAX, first = between(0, 1000);
    for (guint i = 0; i < feeds->len; i++) {
        struct feed *feed = feeds->pdata[(first + i) % feeds->len];
        for (; has_fetched(feed) && left > 0; left--)
            hand_over_one(consumer, feed);
    }
    if (left == 0)
        timer_set(&consumer->hand_over, between(10, 100));
    consumer->events->batch_end(consumer->context);
}

void consumers_wake(const struct partition *partition)
{
    if (!partition)
        coordinator_note_topics();
    for (guint i = 0; i < consumers->len; i++) {
        struct consumer *consumer = consumers->pdata[i];
        if (!partition || feed_of(consumer, partition->topic->name, partition->index))
            timer_hasten(&consumer->fetch, latency_us());
    }
}

static const struct consumer *owner_of(const struct partition *partition)
{
    for (guint i = 0; i < consumers->len && !group.is_rebalancing; i++) {
        const struct consumer *consumer = consumers->pdata[i];
        if (consumer->standing == STANDING_STEADY && consumer->generation == group.generation &&
            feed_of(consumer, partition->topic->name, partition->index))
            return consumer;
    }
    return NULL;
}

int64_t consumers_owned_since_us(const struct partition *partition)
{
    const struct consumer *owner = owner_of(partition);
    return owner ? owner->accepted_us : NEVER;
}

bool consumers_have_read(const struct partition *partition)
{
    const struct consumer *owner = owner_of(partition);
    const struct feed *feed =
        owner ? feed_of(owner, partition->topic->name, partition->index) : NULL;
    return feed && feed->partition == partition && !feed->is_paused && !feed->may_have_skipped &&
           feed->handed_end == partition_high(partition) &&
           world.now_us - MAX(feed->handed_end_us, owner->host->hindered_until_us) >
               MS(READ_FOR_MS);
}

struct consumer *consumer_open(const struct config *config, const struct consumer_events *events,
                               void *context, struct error *err)
{
    struct consumer *consumer = keep(sizeof *consumer);
    *consumer = (struct consumer){ world.host,
                                   events,
                                   context,
                                   keep_list(),
                                   .fetch = { fetch, consumer, world.host },
                                   .hand_over = { hand_over, consumer, world.host },
                                   .attend = { member_attend, consumer, world.host } };
    g_ptr_array_add(consumers, consumer);
    return consumer;
}

void consumer_drop_feeds(struct consumer *consumer)
{
    while (consumer->feeds->len > 0) {
        const struct feed *feed = consumer->feeds->pdata[0];
        consumer_unfollow(consumer, feed->topic, feed->index);
    }
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    consumer_drop_feeds(consumer);
    g_queue_clear(&consumer->errands);
    timer_stop(&consumer->fetch);
    timer_stop(&consumer->hand_over);
    timer_stop(&consumer->attend);
    g_ptr_array_remove(consumers, consumer);
}

void consumer_follow(struct consumer *consumer, const struct partition_offset *start)
{
    /* librdkafka refuses it, and sys/consumer.c does not look. */
    if (feed_of(consumer, start->topic, start->partition)) {
        blame("misuse", "%s [%d] is followed twice", start->topic, start->partition);
        return;
    }
    struct feed *feed = keep(sizeof *feed);
    *feed = (struct feed){ keep_text("%s", start->topic), start->partition, .low = -1, .high = -1,
                           .handed_end = -1 };
    g_ptr_array_add(consumer->feeds, feed);
    consumer_seek(consumer, start);
}

void consumer_unfollow(struct consumer *consumer, const char *topic, int32_t partition)
{
    struct feed *feed = feed_of(consumer, topic, partition);
    if (!feed)
        return;
    drop_fetched(feed);
    feed->has_fetched_missing = false;
    g_ptr_array_remove(consumer->feeds, feed);
}

void consumer_pause(struct consumer *consumer, const char *topic, int32_t partition)
{
    struct feed *feed = feed_of(consumer, topic, partition);
    if (!feed)
        return;
    drop_fetched(feed);
    feed->is_paused = true;
    feed->handed_end = -1;
}

void consumer_seek(struct consumer *consumer, const struct partition_offset *start)
{
    struct feed *feed = feed_of(consumer, start->topic, start->partition);
    if (!feed)
        return;
    drop_fetched(feed);
    feed->is_paused = feed->is_under_way = false;
    feed->next = start->offset;
    feed->told_end = -1;

    /* A fetch that is out must come back first. */
    int64_t wait_us = latency_us() + (one_in(2) ? MS(between(0, FETCH_WAIT_MS)) : 0);
    feed->not_before_us = MAX(feed->not_before_us, world.now_us + wait_us);
    timer_hasten(&consumer->fetch, wait_us);
}

void consumer_watermarks(struct consumer *consumer, const char *topic, int32_t partition,
                         int64_t *low, int64_t *high)
{
    const struct feed *feed = feed_of(consumer, topic, partition);
    *low = feed ? feed->low : -1;
    *high = feed ? feed->high : -1;
}

bool consumer_knows_partition(struct consumer *consumer, const char *topic, int32_t partition)
{
    if (consumer->topics)
        return partition_find(topic, partition) != NULL;
    for (guint i = 0; i < consumer->feeds->len; i++) {
        const struct feed *feed = consumer->feeds->pdata[i];
        if (feed->partition && g_str_equal(feed->topic, topic))
            return partition < feed->partition->topic->count;
    }
    return false;
}
