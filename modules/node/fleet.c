#include "node/fleet.h"

#include <inttypes.h>

#include "cluster/fleet_topic.h"
#include "cluster/topics.h"
#include "node/answers.h"
#include "node/catch_up.h"
#include "node/roster.h"
#include "retry/retry.h"
#include "retry/shared_rates.h"
#include "rules/coverage.h"

enum { REPEAT_MS = 500, SILENCE_MS = 3000 };

/* How long a question waits for a partition's owner to turn up. A change outlasts the takeover that
 * follows a crash. One that says that it is at work is waited for however long that takes. */
static const int64_t patience_ms[] = {
    [QUESTION_GLANCE] = SILENCE_MS, [QUESTION_EXACT] = 5000, [QUESTION_CHANGE] = 15000
};

/* A question of this instance's. */
struct inquiry {
    struct fleet *fleet;
    struct asking asking;
    fleet_callback *callback;
    void *context;
    json_t *replies; /* By instance. Of a change, earlier ones stay under other names. */
    json_t *at_work; /* By instance: when it last said so. */
    int64_t began_ms, repeat_ms;
    struct task step;
};

struct fleet {
    struct node *node;
    const struct question_kind *const *kinds;
    struct fleet_topic *topic;
    struct answers *answers;
    GPtrArray *roster, *inquiries;
    struct shared_rates *rates;
    int64_t assignment; /* The latest that it has told of. */
};

struct instance_key {
    char text[24];
};

static struct instance_key key_of(int64_t instance)
{
    struct instance_key key;
    g_snprintf(key.text, sizeof key.text, "%" PRId64, instance);
    return key;
}

static void inquiry_free(void *pointer)
{
    struct inquiry *inquiry = pointer;
    task_stop(&inquiry->step);
    json_decref(inquiry->asking.question);
    json_decref(inquiry->replies);
    json_decref(inquiry->at_work);
    g_free(inquiry);
}

/* One member of each reply that has it. */
static json_t *collect(const struct inquiry *inquiry, const char *member)
{
    json_t *values = json_array(), *reply = NULL;
    const char *key = NULL;
    json_object_foreach (inquiry->replies, key, reply)
        json_array_append(values, json_object_get(reply, member));
    return values;
}

/* Whether an instance without partitions has yet to reply. With `give_up`, none is expected again.
 */
static bool awaits_spare(const struct fleet *fleet, const json_t *replies, bool give_up)
{
    bool awaits = false;
    for (guint i = 0; i < fleet->roster->len; i++) {
        struct peer *peer = fleet->roster->pdata[i];
        bool is_silent = peer->is_spare && !json_object_get(replies, key_of(peer->id).text);
        peer->is_spare &= !(is_silent && give_up);
        awaits |= is_silent && !give_up;
    }
    return awaits;
}

bool fleet_is_alone(const struct fleet *fleet)
{
    if (group_assignment(fleet->node->retry->group) == 0 || awaits_spare(fleet, NULL, false))
        return false;
    json_auto_t *shares = json_pack("[o]", answers_share(fleet->node));
    struct coverage coverage = coverage_of(shares);
    coverage_clear(&coverage);
    return !coverage.has_gap;
}

/* Why no other instance can be asked, or NULL. */
static const char *why_cut_off(const struct fleet *fleet)
{
    const struct topics *topics = fleet->node->instance.topics;
    if (!fleet_topic_is_started(fleet->topic) || topics_broker_is_away(topics))
        return topics_hindrance(topics) ? topics_hindrance(topics) : "the broker does not answer";
    return fleet_topic_problem(fleet->topic) ? "the fleet topic cannot be used; the log says why"
                                             : NULL;
}

static char *explain(const struct inquiry *inquiry, const struct coverage *coverage)
{
    const char *cause = why_cut_off(inquiry->fleet), *key = NULL;
    g_autofree char *failure = NULL;
    json_t *reply = NULL;
    json_object_foreach (inquiry->replies, key, reply) {
        struct slice problem = json_slice(json_object_get(reply, "problem"));
        if (problem.data && !failure)
            cause = failure = g_strdup_printf(
                "on %.*s, %.*s", SLICE_ARGS(json_slice(json_object_get(reply, "name"))),
                SLICE_ARGS(problem));
    }
    if (json_array_size(coverage->missing) == 0 && !coverage->has_gap)
        return g_steal_pointer(&failure);
    if (!cause)
        cause = coverage->has_gap ? "no instance has answered for them in time"
                                  : "their instance has not read them to the end yet";
    g_autofree char *names = coverage_format(coverage->missing);
    return g_strdup_printf("partitions are missing (%s): %s", *names ? names : "all", cause);
}

static void finish(struct inquiry *inquiry, struct coverage *coverage)
{
    struct fleet *fleet = inquiry->fleet;
    json_auto_t *answers = collect(inquiry, "answer");
    json_auto_t *merged =
        inquiry->asking.kind->merge(fleet->node, inquiry->asking.question, answers);
    g_autofree char *problem = explain(inquiry, coverage);
    inquiry->callback(inquiry->context, &(struct fleet_result){ merged, coverage->covered,
                                                                coverage->missing, problem });
    g_ptr_array_remove_fast(fleet->inquiries, inquiry);
}

static void repeat(struct inquiry *inquiry)
{
    struct fleet *fleet = inquiry->fleet;
    const struct asking *asking = &inquiry->asking;
    inquiry->repeat_ms = clock_steady_ms() + REPEAT_MS;
    if (!why_cut_off(fleet) && !fleet_is_alone(fleet))
        fleet_topic_say(fleet->topic, 0, "ask",
                        json_pack("{s:I, s:s, s:O}", "id", JSON_IN(asking->id), "kind",
                                  asking->kind->name, "question", asking->question));
}

static bool is_anyone_at_work(const struct inquiry *inquiry)
{
    const char *key = NULL;
    json_t *heard_ms = NULL;
    json_object_foreach (inquiry->at_work, key, heard_ms) {
        if (clock_steady_ms() - json_integer_value(heard_ms) < SILENCE_MS)
            return true;
    }
    return false;
}

static struct coverage coverage_now(const struct inquiry *inquiry)
{
    json_auto_t *shares = collect(inquiry, "share");
    bool has_none = json_array_size(shares) == 0;
    if (has_none) {
        json_array_append_new(shares, answers_share(inquiry->fleet->node));
        json_object_del(json_array_get(shares, 0), "owns");
    }
    struct coverage coverage = coverage_of(shares);

    /* Before it has joined, it may not even know which partitions there are. */
    coverage.has_gap |= has_none || (json_array_size(coverage.covered) == 0 &&
                                     group_assignment(inquiry->fleet->node->retry->group) == 0);
    return coverage;
}

static void step(void *context)
{
    struct inquiry *inquiry = context;
    struct fleet *fleet = inquiry->fleet;
    bool is_change = inquiry->asking.kind->manner == QUESTION_CHANGE;
    struct coverage coverage = coverage_now(inquiry);

    /* The replies are from both sides of a rebalance, and would count something twice. */
    if (coverage.has_overlap && !is_change) {
        json_object_clear(inquiry->replies);
        json_object_clear(inquiry->at_work);
        inquiry->asking.id = random_id();
        coverage_clear(&coverage);
        coverage = coverage_now(inquiry);
    }

    int64_t now_ms = clock_steady_ms(), waited_ms = now_ms - inquiry->began_ms;
    bool is_cut_off = why_cut_off(fleet) != NULL;
    bool is_late = is_cut_off || waited_ms >= patience_ms[inquiry->asking.kind->manner];
    bool is_covered = !coverage.has_gap && (is_cut_off || !awaits_spare(fleet, inquiry->replies,
                                                                        waited_ms > SILENCE_MS));

    /* With no other word, what it had before it lost its partitions is better than nothing. */
    bool regardless = is_late && !is_change && json_object_size(inquiry->replies) == 0;
    bool is_at_work = answers_ask(fleet->answers, &inquiry->asking, regardless);
    if ((is_covered || is_late) && !is_at_work && !is_anyone_at_work(inquiry)) {
        finish(inquiry, &coverage);
    } else {
        if (now_ms >= inquiry->repeat_ms)
            repeat(inquiry);
        task_after(&inquiry->step, inquiry->repeat_ms - now_ms);
    }
    coverage_clear(&coverage);
}

void fleet_ask(struct fleet *fleet, const struct question_kind *kind, json_t *question,
               fleet_callback *callback, void *context)
{
    struct inquiry *inquiry = g_new(struct inquiry, 1);
    *inquiry = (struct inquiry){ fleet,
                                 { 0, random_id(), kind, question },
                                 callback,
                                 context,
                                 json_object(),
                                 json_object(),
                                 clock_steady_ms() };
    g_ptr_array_add(fleet->inquiries, inquiry);
    task_init(&inquiry->step, step, inquiry);
    task_soon(&inquiry->step);
}

static struct inquiry *find_inquiry(const struct fleet *fleet, const json_t *message)
{
    int64_t id = json_integer_value(json_object_get(message, "id"));
    for (guint i = 0; i < fleet->inquiries->len; i++) {
        if (((struct inquiry *)fleet->inquiries->pdata[i])->asking.id == id)
            return fleet->inquiries->pdata[i];
    }
    return NULL;
}

static void take_reply(struct fleet *fleet, int64_t from, json_t *reply)
{
    struct inquiry *inquiry = find_inquiry(fleet, reply);
    if (!inquiry)
        return;
    json_t *earlier = json_object_get(inquiry->replies, key_of(from).text);
    if (earlier && inquiry->asking.kind->manner == QUESTION_CHANGE)
        json_object_set(inquiry->replies, key_of(random_id()).text, earlier);
    json_object_set(inquiry->replies, key_of(from).text, reply);
    json_object_del(inquiry->at_work, key_of(from).text);
    task_soon(&inquiry->step);
}

static void on_reply(void *context, int64_t to, json_t *reply)
{
    struct fleet *fleet = context;
    if (to == 0) {
        take_reply(fleet, 0, reply);
    } else if (!fleet_topic_say(fleet->topic, to, "reply", json_incref(reply))) {
        json_object_del(reply, "answer");
        json_object_set_new(reply, "problem", json_string("the answer is too large to pass on"));
        fleet_topic_say(fleet->topic, to, "reply", json_incref(reply));
    }
}

/* A kind that it does not know is from a later version, and its partitions count as missing. */
static void take_question(struct fleet *fleet, int64_t from, const json_t *body)
{
    struct asking asking = { from, json_integer_value(json_object_get(body, "id")),
                             .question = json_object_get(body, "question") };
    for (const struct question_kind *const *kind = fleet->kinds; *kind; kind++) {
        if (slice_is(json_slice(json_object_get(body, "kind")), (*kind)->name))
            asking.kind = *kind;
    }
    if (from != 0 && asking.kind && json_is_object(asking.question) &&
        answers_ask(fleet->answers, &asking, false))
        fleet_topic_say(fleet->topic, from, "working",
                        json_pack("{s:I}", "id", JSON_IN(asking.id)));
}

/* Partition 0 of the first retry topic that exists. */
static bool owns_first_partition(const struct retry *retry)
{
    for (char **topic = retry->backlog->instance->config->topics; *topic; topic++) {
        if (intake_find(retry->intake, *topic, 0))
            return true;
        if (group_partition_count(retry->group, *topic) > 0)
            return false;
    }
    return false;
}

bool fleet_is_leader(const struct fleet *fleet)
{
    const struct retry *retry = fleet->node->retry;
    int64_t assignment = group_assignment(retry->group);
    if (assignment == 0 || owns_first_partition(retry))
        return assignment != 0;
    bool stands_in = clock_steady_ms() - assignment > SILENCE_MS && !fleet_problem(fleet);
    for (guint i = 0; stands_in && i < fleet->roster->len; i++)
        stands_in = !((struct peer *)fleet->roster->pdata[i])->is_first;
    g_autofree char *member_id = stands_in ? group_member_id(retry->group) : NULL;
    for (guint i = 0; stands_in && i < fleet->roster->len; i++)
        stands_in = strcmp(member_id, ((struct peer *)fleet->roster->pdata[i])->member_id) <= 0;
    return stands_in;
}

static void introduce(struct fleet *fleet, int64_t to)
{
    const struct retry *retry = fleet->node->retry;
    if (group_assignment(retry->group) == 0)
        return;
    g_autofree char *member_id = group_member_id(retry->group);
    fleet_topic_say(fleet->topic, to, "here",
                    roster_introduction(instance_name(&fleet->node->instance), member_id,
                                        retry->intake->partitions->len == 0,
                                        owns_first_partition(retry)));
}

static void on_heard(void *context, const struct fleet_message *message)
{
    struct fleet *fleet = context;
    struct inquiry *inquiry = find_inquiry(fleet, message->body);
    if (g_str_equal(message->type, "ask"))
        take_question(fleet, message->from, message->body);
    else if (g_str_equal(message->type, "reply"))
        take_reply(fleet, message->from, message->body);
    else if (g_str_equal(message->type, "working") && inquiry)
        json_object_set_new(inquiry->at_work, key_of(message->from).text,
                            json_integer(clock_steady_ms()));
    else if (g_str_equal(message->type, "here"))
        roster_hear(fleet->roster, message->from, message->body,
                    group_assignment(fleet->node->retry->group));
    else if (g_str_equal(message->type, "rates"))
        shared_rates_hear(fleet->rates, message->from, message->body);
    else if (g_str_equal(message->type, "start"))
        introduce(fleet, message->from);
}

void fleet_note_change(struct fleet *fleet)
{
    int64_t assignment = group_assignment(fleet->node->retry->group);
    if (assignment == 0 || assignment == fleet->assignment)
        return;
    roster_begin_assignment(fleet->roster, assignment);
    fleet->assignment = assignment;
    introduce(fleet, 0);
    for (guint i = 0; i < fleet->inquiries->len; i++)
        task_soon(&((struct inquiry *)fleet->inquiries->pdata[i])->step);
}

const char *fleet_name_of(const struct fleet *fleet, const char *member_id)
{
    for (guint i = 0; i < fleet->roster->len; i++) {
        const struct peer *peer = fleet->roster->pdata[i];
        if (g_str_equal(peer->member_id, member_id))
            return peer->name;
    }
    return NULL;
}

const char *fleet_problem(const struct fleet *fleet)
{
    return fleet_topic_problem(fleet->topic);
}

void fleet_start(struct fleet *fleet)
{
    fleet_topic_start(fleet->topic);
}

void fleet_sweep(struct fleet *fleet)
{
    if (fleet_topic_is_started(fleet->topic))
        fleet_topic_start(fleet->topic);
    answers_sweep(fleet->answers);
}

/* Where instances cannot speak, each keeps to as much of a rate as it has of the partitions. */
static double tell_wants(void *context, json_t *wants)
{
    struct fleet *fleet = context;
    if (!fleet_problem(fleet)) {
        if (!fleet_is_alone(fleet))
            fleet_topic_say(fleet->topic, 0, "rates", json_incref(wants));
        return 1;
    }
    json_auto_t *shares = json_pack("[o]", answers_share(fleet->node));
    struct coverage coverage = coverage_of(shares);
    double own = MAX((double)json_array_size(coverage.covered), 1);
    double part = own / (own + (double)json_array_size(coverage.missing));
    coverage_clear(&coverage);
    return part;
}

struct fleet *fleet_new(struct node *node, const struct question_kind *const *kinds)
{
    struct fleet *fleet = g_new(struct fleet, 1);
    *fleet = (struct fleet){ node,
                             kinds,
                             fleet_topic_new(&node->instance, on_heard, fleet),
                             answers_new(node, on_reply, fleet),
                             roster_new(),
                             g_ptr_array_new_with_free_func(inquiry_free),
                             shared_rates_new(node->retry->routes, node->retry->release, tell_wants,
                                              fleet) };
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    fleet_topic_free(fleet->topic);
    shared_rates_free(fleet->rates);
    catch_up_drop_all(fleet->node);
    answers_free(fleet->answers);
    g_ptr_array_unref(fleet->inquiries);
    g_ptr_array_unref(fleet->roster);
    g_free(fleet);
}
