/* The keys that have records waiting behind them, on all instances, and releasing one. */
#include <inttypes.h>

#include "dead/dead_letters.h"
#include "dead/marker.h"
#include "node/merge.h"
#include "node/questions.h"
#include "retry/retry.h"
#include "retry/search.h"
#include "store/dead.h"
#include "wire/edit.h"
#include "wire/outgoing.h"

/* A row's record, loaded. Nothing may change the store until it is cleared. */
struct loaded {
    struct block block;
    struct wrapper wrapper;
};

static bool load(struct loaded *loaded, struct node *node, const struct key_row *row)
{
    const struct block_record *record =
        backlog_load_record(node->retry->backlog, key_row_span(row), row->offset, &loaded->block);
    wrapper_init(&loaded->wrapper);
    return record && wrapper_decode(&loaded->wrapper, record->wrapper, &(struct error){ "" }) == 0;
}

static void unload(struct loaded *loaded)
{
    wrapper_clear(&loaded->wrapper);
    blocks_unload(&loaded->block);
}

static struct queue *next_follower(const struct node *node, struct key_row *row)
{
    struct queue *queue = NULL;
    while ((queue = followers_next(node->retry->backlog, row)) && row->after < 0)
        continue;
    return queue;
}

static json_t *view_blocker(const char *kind, int64_t offset, const struct wrapper *wrapper)
{
    json_t *blocker = json_pack("{s:s, s:I}", "kind", kind, "offset", JSON_IN(offset));
    if (!wrapper)
        return blocker;
    g_autoptr(GString) error = g_string_new(NULL);
    wrapper_last_error(wrapper, error);
    json_object_update_new(blocker, json_pack("{s:o, s:o}", "id", json_text(wrapper->id), "error",
                                              json_text(slice_of_string(error))));
    return blocker;
}

static json_t *view_waiting_blocker(struct node *node, const struct queue *queue,
                                    const struct key_row *row)
{
    const struct route_name *name = &queue->route->name;
    struct loaded loaded;
    bool is_gated = name->traits & ROUTE_GATED;
    json_t *blocker = view_blocker(is_gated ? "outage" : "retry", row->position,
                                   load(&loaded, node, row) ? &loaded.wrapper : NULL);
    unload(&loaded);
    json_object_set_new(blocker, is_gated ? "dependency" : "due_ms",
                        is_gated ? json_text(name->dependency) : json_integer(row->due_ms));
    return blocker;
}

static json_t *view_dead_blocker(struct db *db, int64_t key_id)
{
    g_autofree char *name = dead_name_by_order_key(db, key_id);
    struct dead_stored letter;
    if (!name || !dead_load(db, name, &letter))
        return NULL;
    struct wrapper wrapper;
    bool is_read =
        wrapper_decode(&wrapper, slice_of_string(letter.bytes), &(struct error){ "" }) == 0;
    json_t *blocker = view_blocker("dead", wrapper.order.offset, is_read ? &wrapper : NULL);
    json_object_set_new(blocker, "ref", json_text(slice_of(name)));
    wrapper_clear(&wrapper);
    g_string_free(letter.bytes, TRUE);
    return blocker;
}

/* Whether some record of the queue's log, or some dead letter, is not indexed. */
static bool may_hide_blocker(struct node *node, const struct log *log)
{
    struct dead_status dead = dead_letters_status(node->dead_letters);
    for (guint i = 0; i < log->queues->len; i++) {
        const struct queue *queue = log->queues->pdata[i];
        int traits = queue->route->name.traits;
        if (traits == ROUTE_DEAD ? queue_waiting(queue) > 0
                                 : (traits & ROUTE_ORDERED) && queue_overflow(queue)->count > 0)
            return true;
    }
    return dead.is_full || dead.is_behind;
}

/* What the key waits for, if this instance has any of its records. */
static json_t *find_blocker(struct node *node, int64_t key_id)
{
    struct key_row row = key_row_before(key_id);
    const struct queue *queue = followers_next(node->retry->backlog, &row);
    if (!queue)
        return NULL;
    if (row.after < 0)
        return view_waiting_blocker(node, queue, &row);
    json_t *dead = view_dead_blocker(node->instance.db, key_id);
    if (dead)
        return dead;
    bool is_gone =
        followers_is_stranded(node->retry->followers, &row) && !may_hide_blocker(node, queue->log);
    return view_blocker(is_gone ? "gone" : "on_its_way", row.after, NULL);
}

static json_t *view_id(int64_t key_id)
{
    return json_sprintf("%016" PRIx64, (uint64_t)key_id);
}

static int64_t id_in(const json_t *question)
{
    return (int64_t)g_ascii_strtoull(slice_data(json_slice(json_object_get(question, "id"))), NULL,
                                     16);
}

/* The key with nothing counted yet; NULL unless it has a follower that the question selects. */
static json_t *view_key(struct answer *answer, const struct filter *filter, struct blocked_key key)
{
    struct key_row row = key_row_before(key.id);
    const struct queue *queue = next_follower(answer->node, &row);
    if (!queue || !search_accepts_route(filter, queue->route))
        return NULL;

    /* A marker has no key. */
    struct loaded loaded;
    json_t *item = NULL;
    for (int left = 8; !item && left-- > 0;) {
        bool is_read = load(&loaded, answer->node, &row);
        const struct wrapper *wrapper = &loaded.wrapper;
        if (is_read &&
            (!wrapper->order.is_marker || left == 0 || !next_follower(answer->node, &row)))
            item =
                json_pack("{s:o, s:o, s:o, s:i, s:o, s:I, s:i}", "id", view_id(key.id), "group",
                          json_text(wrapper->group), "topic", json_text(queue->route->name.source),
                          "partition", wrapper->order.partition, "key",
                          json_bytes(slice_cut(wrapper->original.key, SUMMARY_KEY_MAX)), "since_ms",
                          JSON_IN(key.since_ms), "waiting", 0);
        if (item && !filter_accepts_key(filter, wrapper->original.key)) {
            g_clear_pointer(&item, json_decref);
            left = 0;
        }
        unload(&loaded);
    }

    json_t *blocker = item ? find_blocker(answer->node, key.id) : NULL;
    if (blocker && filter_accepts(filter->id, json_slice(json_object_get(blocker, "id"))))
        return json_object_set_new(item, "blocker", blocker) == 0 ? item : NULL;
    json_decref(blocker);
    json_decref(item);
    return NULL;
}

static json_t *view_followers(struct answer *answer, int64_t key_id)
{
    const json_t *after = json_object_get(answer->question, "after");
    struct key_row row = { key_id, json_is_integer(after) ? json_integer_value(after) : -1,
                           INT64_MAX };
    json_t *records = json_array();
    while (json_array_size(records) <= question_limit(answer->question) &&
           next_follower(answer->node, &row)) {
        struct loaded loaded;
        const struct wrapper *wrapper = &loaded.wrapper;
        if (load(&loaded, answer->node, &row))
            json_array_append_new(
                records,
                json_pack("{s:I, s:o, s:o, s:I, s:b}", "offset", JSON_IN(row.position), "id",
                          json_text(wrapper->id), "request_id",
                          json_text(slice_cut(wrapper->request_id, WRAPPER_REQUEST_ID_MAX)),
                          "size_bytes", JSON_IN(wrapper->original.value.size), "is_marker",
                          wrapper->order.is_marker));
        unload(&loaded);
        row.queue_id = INT64_MAX;
    }
    return records;
}

struct walk {
    struct filter filter;
    GArray *keys; /* struct blocked_key */
    guint next;
    json_t *items, *counting; /* The second is the last of the first, or NULL. */
    struct key_count count;
};

static void walk_clear(void *pointer)
{
    struct walk *walk = pointer;
    g_clear_pointer(&walk->keys, g_array_unref);
    json_decref(walk->items);
}

/* Returns true when the walk is complete. */
static bool walk_on(struct answer *answer, struct walk *walk)
{
    int64_t deadline_us = clock_steady_us() + SLICE_US;
    while (clock_steady_us() < deadline_us) {
        if (walk->counting) {
            bool is_complete = key_rows_count(answer->node->instance.db, &walk->count);
            json_object_set_new(walk->counting, "waiting", json_integer(walk->count.followers));
            walk->counting = is_complete ? NULL : walk->counting;
            continue;
        }
        if (walk->next == walk->keys->len ||
            json_array_size(walk->items) > question_limit(answer->question))
            return true;
        struct blocked_key key = g_array_index(walk->keys, struct blocked_key, walk->next++);
        struct key_row first = key_row_before(key.id);
        walk->counting = view_key(answer, &walk->filter, key);
        if (walk->counting && next_follower(answer->node, &first))
            walk->count = (struct key_count){ key.id, first.position };
        json_array_append_new(walk->items, walk->counting);
    }
    return false;
}

static void answer_blocked(struct answer *answer)
{
    struct node *node = answer->node;
    struct walk *walk = answer->state;
    int64_t id = id_in(answer->question);
    struct error err;
    if (!walk) {
        walk = answer_keep(answer, sizeof *walk, walk_clear);
        walk->keys = followers_blocked_keys(node->retry->followers, id);
        walk->items = json_array();
        if (filter_parse(&walk->filter, json_object_get(answer->question, "filter"), 0, &err) !=
            0) {
            answer_fail(answer, NULL, err.text);
            return;
        }
    }
    bool is_complete = walk_on(answer, walk);
    bool is_one = is_complete && id != 0;
    json_auto_t *json =
        json_pack("{s:O, s:o*, s:o*}", "items", walk->items, "records",
                  is_one && json_array_size(walk->items) > 0 ? view_followers(answer, id) : NULL,
                  "blocker", is_one ? find_blocker(node, id) : NULL);
    if (db_check(node->instance.db, &err) != 0) {
        instance_store_failed(&node->instance, &err);
        answer_fail(answer, NULL, err.text);
    } else if (is_complete) {
        answer_give(answer, json_incref(json));
    } else {
        answer_again(answer, 0);
    }
}

static json_t *merge_blocked(struct node *node, const json_t *question, const json_t *answers)
{
    /* A key is on two instances only after partitions were added to its retry topic. */
    static const char *const by_id[] = { "id", NULL }, *const by_offset[] = { "offset", "id",
                                                                              NULL };
    static const char *const least[] = { "since_ms", "partition",  "offset",
                                         "due_ms",   "size_bytes", NULL };
    json_t *page = merge_first(merge_rows(answers, "items", by_id, (struct merge_rules){ least }),
                               "since_ms", question_limit(question));
    json_object_set_new(page, "now_ms", json_integer(instance_now_ms(&node->instance)));
    json_t *item = json_array_get(json_object_get(page, "items"), 0);
    if (id_in(question) == 0 || !item)
        return page;

    json_t *first = NULL;
    for (size_t i = 0; i < json_array_size(answers); i++) {
        json_t *blocker = json_object_get(json_array_get(answers, i), "blocker");
        bool is_known = !slice_is(json_slice(json_object_get(blocker, "kind")), "gone");
        if (blocker && (!first || (is_known && !json_object_get(first, "id"))))
            first = blocker;
    }
    if (first)
        json_object_set(item, "blocker", first);
    json_object_set_new(
        page, "records",
        merge_first(merge_rows(answers, "records", by_offset, (struct merge_rules){ least }),
                    "offset", question_limit(question)));
    return page;
}

struct marking {
    struct pending_send send;
    struct answer *answer;
};

static void on_marked(struct pending_send *send)
{
    struct answer *answer = ((struct marking *)send)->answer;
    if (send->result == SEND_DONE)
        answer_give(answer, json_pack("{s:i}", "markers", 1));
    else
        answer_fail(answer, NULL, send->problem);
}

/* The marker is made from the first follower, and goes to that one's partition. One that waits
 * for itself is a copy of what is gone, and goes in its place. */
static void answer_release(struct answer *answer)
{
    struct node *node = answer->node;
    struct key_row row = key_row_before(id_in(answer->question));
    json_auto_t *blocker = find_blocker(node, row.key_id);
    const struct queue *queue = next_follower(node, &row);
    if (!queue || !json_equal(blocker, json_object_get(answer->question, "blocker"))) {
        instance_check_store(&node->instance);
        answer_give(answer, json_object());
        return;
    }

    struct loaded loaded;
    struct wrapper *wrapper = &loaded.wrapper;
    if (load(&loaded, node, &row) && !db_has_failed(node->instance.db)) {
        wrapper->order.is_follower = false;
        if (row.after < row.position) {
            wrapper_make_marker(wrapper);
            wrapper->original.offset = wrapper->order.offset = row.after;
            wrapper_name_after(wrapper, &wrapper->original);
        }
        struct marking *marking = answer_keep(answer, sizeof *marking, NULL);
        *marking = (struct marking){ { .done = on_marked }, answer };
        const struct account *account = &queue->log->account;
        marker_send(&node->instance, wrapper, account->topic, account->partition, &marking->send);
    } else {
        answer_fail(answer, NULL, "the store cannot be read");
    }
    unload(&loaded);
    instance_check_store(&node->instance);
}

static json_t *merge_release(struct node *node, const json_t *question, const json_t *answers)
{
    return merge_total(answers, "markers");
}

const struct question_kind blocked_question = { "blocked", QUESTION_GLANCE, answer_blocked,
                                                merge_blocked };
const struct question_kind blocked_key_question = { "blocked_key", QUESTION_EXACT, answer_blocked,
                                                    merge_blocked };
const struct question_kind blocked_release_question = { "blocked_release", QUESTION_CHANGE,
                                                        answer_release, merge_release };
