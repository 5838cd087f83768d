#include "retry/unassigned.h"

#include "base/log.h"
#include "io/admin.h"

/* Joining again pauses deliveries, and does not help while the group's leader lacks the topic in
 * its configuration or its rights. So the gap doubles until all is assigned. */
enum { JOIN_GAP_MS = 30000, JOIN_GAP_MAX_MS = 900000 };

struct situation {
    int64_t assignment, partitions;
};

struct unassigned {
    const struct intake *intake;
    struct group *group;
    struct situation asked, checked;
    bool is_asking;
    int64_t may_join_ms, join_gap_ms;
};

static struct situation situation_now(const struct unassigned *unassigned)
{
    struct situation now = { group_assignment(unassigned->group) };
    for (const char **topic = unassigned->intake->instance->config->sources; *topic; topic++)
        now.partitions += group_partition_count(unassigned->group, *topic);
    return now;
}

static bool is_same(struct situation one, struct situation other)
{
    return one.assignment == other.assignment && one.partitions == other.partitions;
}

/* A broker that does not tell this member's share says nothing of the others' either. */
static bool tells_shares(const struct unassigned *unassigned, const struct admin_answer *answer)
{
    g_autofree char *own_id = group_member_id(unassigned->group);
    size_t assigned = 0;
    bool has_self = false;
    for (size_t i = 0; i < answer->member_count; i++) {
        assigned += answer->members[i].partition_count;
        has_self |= g_str_equal(answer->members[i].id, own_id);
    }
    return has_self && assigned >= unassigned->intake->partitions->len;
}

static int32_t count_assigned(const struct admin_answer *answer, const char *topic)
{
    int32_t count = 0;
    for (size_t i = 0; i < answer->member_count; i++) {
        for (size_t p = 0; p < answer->members[i].partition_count; p++)
            count += g_str_equal(answer->members[i].partitions[p].topic, topic);
    }
    return count;
}

static void on_members(void *context, const struct admin_answer *answer)
{
    struct unassigned *unassigned = context;
    unassigned->is_asking = false;
    if (answer->result == ADMIN_FAILED || answer->is_rebalancing ||
        !is_same(unassigned->asked, situation_now(unassigned)))
        return;

    const char **topic = unassigned->intake->instance->config->sources;
    while (*topic &&
           count_assigned(answer, *topic) >= group_partition_count(unassigned->group, *topic))
        topic++;
    if (!*topic || !tells_shares(unassigned, answer)) {
        unassigned->checked = unassigned->asked;
        unassigned->join_gap_ms = 0;
        return;
    }

    /* Only the leader's joining is sure to start a rebalance, so every instance looks. */
    log_warn("partitions of topic %s are assigned to no instance; joining the group again", *topic);
    unassigned->join_gap_ms = CLAMP(2 * unassigned->join_gap_ms, JOIN_GAP_MS, JOIN_GAP_MAX_MS);
    unassigned->may_join_ms = clock_steady_ms() + unassigned->join_gap_ms;
    group_join(unassigned->group);
}

static void ask(struct unassigned *unassigned, struct situation now)
{
    const struct instance *instance = unassigned->intake->instance;
    unassigned->asked = now;
    unassigned->is_asking = true;
    admin_list_members(instance->admin, instance->config->group_id, on_members, unassigned);
}

void unassigned_sweep(struct unassigned *unassigned)
{
    struct situation now = situation_now(unassigned);
    if (now.assignment == 0 || is_same(now, unassigned->checked) || unassigned->is_asking)
        return;
    if (now.partitions == unassigned->intake->partitions->len)
        unassigned->join_gap_ms = 0;
    else if (clock_steady_ms() >= unassigned->may_join_ms)
        ask(unassigned, now);
}

struct unassigned *unassigned_new(const struct intake *intake, struct group *group)
{
    struct unassigned *unassigned = g_new(struct unassigned, 1);
    *unassigned = (struct unassigned){ intake, group };
    return unassigned;
}

void unassigned_free(struct unassigned *unassigned)
{
    g_free(unassigned);
}
