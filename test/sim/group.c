#include "group.h"

#include "history.h"
#include "timeline.h"

enum { METADATA_MAX = 4096, REFRESH_MS = 4000 };

struct group group;

static struct timer expiry, refresh;
static int serial;
static uint64_t assigned_shape;
static bool have_topics_changed; /* Since the last rebalance of a group that had members. */

/* Returns a number that stands for how many partitions each topic has. */
static uint64_t share_out(bool assigns)
{
    size_t count = 0;
    uint64_t shape = 0;
    const char **names = ((struct member *)group.members->pdata[0])->topics, *left_out = NULL;

    /* The leader's broker lacks a topic just then, and no member's refresh sees that. */
    if (assigns && have_topics_changed && one_in(3)) {
        left_out = names[between(0, g_strv_length((char **)names) - 1)];
        TELL("the leader leaves %s out", left_out);
    }
    for (const char **name = names; *name; name++) {
        const struct topic *topic = topic_find(*name);
        for (int i = 0; topic && i < topic->count; i++, count++) {
            struct member *member = group.members->pdata[count % group.members->len];
            if (assigns && *name != left_out)
                member->assigned[member->count++] = (struct partition_offset){ topic->name, i, -1 };
        }
        shape = shape * (ASSIGNED_MAX + 1) + count;
    }
    return shape;
}

static void finish_rebalance(void)
{
    GPtrArray *members = group.members;
    for (guint i = 0; i < members->len; i++) {
        if (!((struct member *)members->pdata[i])->is_joining)
            return;
    }
    group.is_rebalancing = false;
    group.generation++;
    TELL("generation %d has %u members", group.generation, members->len);
    for (guint i = 0; i < members->len; i++) {
        struct member *member = members->pdata[i];
        member->is_joining = false;
        member->generation = group.generation;
        member->heard_us = world.now_us;
        member->count = 0;
    }
    if (members->len > 0)
        assigned_shape = share_out(true);
    have_topics_changed = false;
}

void coordinator_leave(struct member *member)
{
    if (!member || !member->is_known)
        return;
    member->is_known = false;
    g_ptr_array_remove(group.members, member);
    group.is_rebalancing = true;
    finish_rebalance();
}

static void expire(void *context)
{
    for (guint i = group.members->len; i-- > 0;) {
        struct member *member = group.members->pdata[i];
        /* A coordinator that comes back gives everyone a new session. */
        if (brokers.is_down[brokers.coordinator])
            member->heard_us = world.now_us;
        if (!member->is_joining && world.now_us - member->heard_us > MS(SESSION_MS)) {
            TELL("the session of %s runs out", member->id);
            coordinator_leave(member);
        }
    }
    if (group.members->len > 0)
        timer_set(&expiry, MS(250));
}

struct member *coordinator_join(struct member *member, const struct host *host, const char **topics)
{
    if (!member || !member->is_known) {
        member = keep(sizeof *member);
        *member = (struct member){ keep_text("%s-%d", host->name, ++serial), host, topics, true };
        /* Members are sorted by their ids, which are random. */
        g_ptr_array_insert(group.members, (gint)between(0, group.members->len), member);
    }
    member->is_joining = group.is_rebalancing = true;
    timer_hasten(&expiry, MS(250));
    finish_rebalance();
    return member;
}

static void compare_topics(void *context)
{
    if (group.members->len > 0 && share_out(false) != assigned_shape)
        group.is_rebalancing = true;
}

void coordinator_note_topics(void)
{
    have_topics_changed = group.members->len > 0;
    timer_hasten(&refresh, MS(between(0, REFRESH_MS)));
}

enum commit_result coordinator_commit(const struct member *member, int generation,
                                      const struct partition_offset *offsets, size_t count)
{
    bool is_current = member && member->is_known && generation == group.generation;
    if (!is_current && group.checks_generations)
        return COMMIT_FAILED;

    enum commit_result result = COMMIT_DONE;
    for (const struct partition_offset *each = offsets; each < offsets + count; each++) {
        struct partition *partition = partition_find(each->topic, each->partition);
        if (each->metadata.size > METADATA_MAX) {
            result = COMMIT_TOO_LARGE;
        } else if (partition && each->offset >= 0) {
            TELL("commits %s [%d] at %" PRId64 " %.*s", each->topic, each->partition, each->offset,
                 SLICE_ARGS(each->metadata));
            history_mix((uint64_t)each->offset << 32 | slice_crc32(0, each->metadata));
            partition->committed = each->offset;
            partition->metadata = each->metadata;
        }
    }
    return result;
}

bool coordinator_delete_offsets(void)
{
    for (guint t = 0; t < brokers.topics->len && group.members->len == 0; t++) {
        struct topic *topic = brokers.topics->pdata[t];
        for (int i = 0; i < topic->count; i++) {
            topic->partitions[i].committed = -1;
            topic->partitions[i].metadata = NO_SLICE;
        }
    }
    return group.members->len == 0;
}

void group_begin(void)
{
    group = (struct group){ keep_list(), .checks_generations = !one_in(4) };
    expiry = (struct timer){ expire };
    refresh = (struct timer){ compare_topics };
    serial = 0;
    have_topics_changed = false;
}
