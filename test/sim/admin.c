/* io/admin.h. A request goes to any broker, and fails if that does not answer in time. */
#include "io/admin.h"

#include "group.h"
#include "timeline.h"

enum { TIMEOUT_MS = 5000, POLL_MS = 250 };

struct admin {
    GPtrArray *requests;
};

struct request {
    struct timer timer;
    struct admin *admin;
    admin_callback *callback;
    void *context;
    void (*serve)(struct request *request);
    int64_t deadline_us;
    bool is_served;
    struct admin_answer answer;

    const char *topic;
    int partitions;
    const char **settings;
    struct partition_offset *offsets;
    size_t count;
};

static void advance(void *context)
{
    struct request *request = context;
    int broker = (int)between(0, BROKERS - 1);
    if (!request->is_served && reaches(world.host, broker) && takes_effect()) {
        request->is_served = true;
        request->serve(request);
        timer_set(&request->timer, latency_us());
        return;
    }
    if (!request->is_served || !hears(world.host, broker)) {
        if (world.now_us < request->deadline_us) {
            timer_set(&request->timer, MS(POLL_MS));
            return;
        }
        request->answer = (struct admin_answer){ ADMIN_FAILED, .problem = "Local: Timed out" };
    }
    g_ptr_array_remove(request->admin->requests, request);
    request->callback(request->context, &request->answer);
}

static struct request *ask(struct admin *admin, void (*serve)(struct request *), const char *topic,
                           admin_callback *callback, void *context)
{
    struct request *request = keep(sizeof *request);
    *request = (struct request){ { advance, request, world.host },
                                 admin,
                                 callback,
                                 context,
                                 serve,
                                 world.now_us + MS(TIMEOUT_MS),
                                 .answer = { .problem = "Success",
                                             .max_record_bytes = INT32_MAX,
                                             .retention_ms = -1,
                                             .retention_bytes = -1 },
                                 .topic = keep_slice(slice_of(topic)).data };
    g_ptr_array_add(admin->requests, request);
    timer_set(&request->timer, latency_us());
    return request;
}

static void refuse(struct request *request, enum admin_result result, const char *problem)
{
    request->answer.result = result;
    request->answer.problem = problem;
}

struct admin *admin_open(const struct config *config, struct error *err)
{
    struct admin *admin = keep(sizeof *admin);
    admin->requests = keep_list();
    return admin;
}

void admin_close(struct admin *admin)
{
    for (guint i = 0; admin && i < admin->requests->len; i++)
        timer_stop(&((struct request *)admin->requests->pdata[i])->timer);
}

static void describe(struct request *request)
{
    const struct topic *topic = topic_find(request->topic);
    if (!topic) {
        refuse(request, ADMIN_NO_TOPIC, "Broker: Unknown topic or partition");
        return;
    }
    request->answer.is_compacted = topic->is_compacted;
    request->answer.is_deleting = topic->is_deleting;
    request->answer.has_append_time = request->answer.is_time_type_chosen = topic->has_append_time;
    request->answer.max_record_bytes = topic->max_record_bytes;
    request->answer.retention_ms = topic->retention_ms;
}

void admin_describe(struct admin *admin, const char *topic, admin_callback *callback, void *context)
{
    ask(admin, describe, topic, callback, context);
}

static void list_members(struct request *request)
{
    request->answer.is_rebalancing = group.is_rebalancing;
    request->answer.member_count = group.members->len;
    request->answer.members = keep(group.members->len * sizeof(struct admin_member));
    for (guint i = 0; i < group.members->len; i++) {
        struct member *member = keep(sizeof *member);
        *member = *(struct member *)group.members->pdata[i];
        request->answer.members[i] =
            (struct admin_member){ member->id, "retryd", member->host->name, member->assigned,
                                   group.is_rebalancing ? 0 : member->count };
    }
}

void admin_list_members(struct admin *admin, const char *group_id, admin_callback *callback,
                        void *context)
{
    ask(admin, list_members, NULL, callback, context);
}

static void create(struct request *request)
{
    if (!topic_find(request->topic))
        topic_create(request->topic, request->partitions, request->settings);
}

static const char **keep_settings(const char *const *settings)
{
    const char **copy = keep((g_strv_length((char **)settings) + 1) * sizeof *settings);
    for (size_t i = 0; settings[i]; i++)
        copy[i] = keep_text("%s", settings[i]);
    return copy;
}

void admin_create(struct admin *admin, const char *topic, int partitions, int replication,
                  const char *const *settings, admin_callback *callback, void *context)
{
    struct request *request = ask(admin, create, topic, callback, context);
    request->partitions = partitions;
    request->settings = keep_settings(settings);
}

static void alter(struct request *request)
{
    struct topic *topic = topic_find(request->topic);
    if (topic)
        topic_configure(topic, request->settings);
    else
        refuse(request, ADMIN_NO_TOPIC, "Broker: Unknown topic or partition");
}

void admin_alter(struct admin *admin, const char *topic, const char *const *settings, bool is_trial,
                 admin_callback *callback, void *context)
{
    ask(admin, alter, topic, callback, context)->settings =
        is_trial ? NULL : keep_settings(settings);
}

static void trim(struct request *request)
{
    for (size_t i = 0; i < request->count; i++) {
        const struct partition_offset *each = &request->offsets[i];
        struct partition *partition = partition_find(each->topic, each->partition);
        if (!partition)
            refuse(request, ADMIN_NO_TOPIC, "Broker: Unknown topic or partition");
        else if (!partition->topic->is_deleting)
            refuse(request, ADMIN_DENIED, "Broker: Policy violation");
        else if (each->offset > partition_high(partition))
            refuse(request, ADMIN_FAILED, "Broker: Offset out of range");
        else
            partition_trim(partition, each->offset);
    }
}

void admin_trim(struct admin *admin, const struct partition_offset *offsets, size_t count,
                admin_callback *callback, void *context)
{
    struct request *request = ask(admin, trim, NULL, callback, context);
    request->offsets = keep(count * sizeof *offsets);
    request->count = count;
    for (size_t i = 0; i < count; i++)
        request->offsets[i] = (struct partition_offset){ keep_text("%s", offsets[i].topic),
                                                         offsets[i].partition, offsets[i].offset };
}

struct ends_request {
    struct partition_offset *partitions, *found;
    size_t count;
    void (*callback)(void *context);
    void *context;
};

static void list_ends(struct request *request)
{
    for (size_t i = 0; i < request->count; i++) {
        struct partition_offset *each = &request->offsets[i];
        const struct partition *partition = partition_find(each->topic, each->partition);
        each->offset =
            partition && hears(world.host, partition->leader) ? partition_stable(partition) : -1;
    }
}

static void on_ends(void *context, const struct admin_answer *answer)
{
    const struct ends_request *ends = context;
    for (size_t i = 0; i < ends->count; i++)
        ends->partitions[i].offset = answer->result == ADMIN_DONE ? ends->found[i].offset : -1;
    ends->callback(ends->context);
}

void admin_list_ends(struct admin *admin, struct partition_offset *partitions, size_t count,
                     void (*callback)(void *context), void *context)
{
    struct ends_request *ends = keep(sizeof *ends);
    *ends = (struct ends_request){ partitions, keep(count * sizeof *partitions), count, callback,
                                   context };
    struct request *request = ask(admin, list_ends, NULL, on_ends, ends);
    request->offsets = memcpy(ends->found, partitions, count * sizeof *partitions);
    request->count = count;
}
