/* The questions that release waiting records early, cancel them, or count what that would take. */
#include "node/merge.h"
#include "node/query.h"

static void on_done(void *context)
{
    struct answer *answer = context;
    const struct waiting_change *change = answer->state;
    json_t *given = json_pack("{s:{s:I, s:I, s:I, s:I}, s:O, s:O*}", "counts", "matched",
                              JSON_IN(change->matched), "changed", JSON_IN(change->changed), "left",
                              JSON_IN(change->left), "paused", JSON_IN(change->paused), "items",
                              change->items, "snapshot", change->snapshot);
    if (*change->problem.text)
        answer_fail(answer, given, change->problem.text);
    else
        answer_give(answer, given);
}

static bool is_dry_run(const json_t *question)
{
    return !json_object_get(question, "by");
}

static bool is_cancel(const json_t *question)
{
    return slice_is(json_slice(json_object_get(question, "action")), "cancel");
}

static void answer_change(struct answer *answer)
{
    const json_t *question = answer->question;
    struct waiting_change *change = answer_keep(answer, sizeof *change, waiting_change_clear);
    *change =
        (struct waiting_change){ .search.snapshot = json_object_get(question, "snapshot"),
                                 .is_cancel = is_cancel(question),
                                 .is_dry_run = is_dry_run(question),
                                 .by = slice_data(json_slice(json_object_get(question, "by"))),
                                 .on_done = on_done,
                                 .context = answer };
    struct error err;
    if (search_read_filter(&change->search, json_object_get(question, "filter"), &err) != 0)
        answer_fail(answer, NULL, err.text);
    else
        waiting_change_start(change, answer->node->retry);
}

/* What a snapshot says of its count holds only for the same filter. */
static json_int_t filter_of(const json_t *question)
{
    return filter_crc32(json_object_get(question, "filter"));
}

static json_t *merge_snapshots(const json_t *question, const json_t *answers, json_int_t matched)
{
    json_t *snapshot = json_pack("{s:I, s:I}", "matched", matched, "filter", filter_of(question)),
           *end = NULL;
    const char *lineage = NULL;
    for (size_t i = 0; i < json_array_size(answers); i++) {
        json_object_foreach (json_object_get(json_array_get(answers, i), "snapshot"), lineage,
                             end) {
            if (json_integer_value(end) > json_integer_value(json_object_get(snapshot, lineage)))
                json_object_set(snapshot, lineage, end);
        }
    }
    return snapshot;
}

struct counts {
    json_int_t matched, changed, left, paused;
};

/* Why it has not done all that was meant, or NULL. */
static json_t *explain(const json_t *question, struct counts counts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (counts.matched + counts.left == 0)
        g_string_append(text, "No waiting record matches: it may have left, or been cancelled. ");
    if (counts.left > 0)
        g_string_append_printf(
            text, "%" JSON_INTEGER_FORMAT " had already left, or been cancelled by someone else. ",
            counts.left);
    if (counts.paused > 0)
        g_string_append_printf(text,
                               "%" JSON_INTEGER_FORMAT " will not leave until the pause of "
                               "the target is lifted. ",
                               counts.paused);
    if (text->len == 0 && counts.changed < counts.matched && !is_cancel(question))
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT " had already fallen due. ",
                               counts.matched - counts.changed);
    return text->len > 0 ? json_stringn(text->str, text->len - 1) : json_null();
}

static json_t *merge_change(struct node *node, const json_t *question, const json_t *answers)
{
    json_auto_t *sums = json_object();
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        merge_add(sums, json_object_get(answer, "counts"), (struct merge_rules){ 0 });
        json_array_extend(items, json_object_get(answer, "items"));
    }
    while (json_array_size(items) > CHANGE_ITEMS_MAX)
        json_array_remove(items, json_array_size(items) - 1);
    struct counts counts = { 0 };
    json_unpack(sums, "{s?I, s?I, s?I, s?I}", "matched", &counts.matched, "changed",
                &counts.changed, "left", &counts.left, "paused", &counts.paused);

    const json_t *snapshot = json_object_get(question, "snapshot");
    json_int_t counted = json_integer_value(json_object_get(snapshot, "matched"));
    if (!is_dry_run(question) && counted > counts.matched &&
        json_integer_value(json_object_get(snapshot, "filter")) == filter_of(question))
        counts.left += counted - counts.matched;
    return json_pack("{s:I, s:I, s:I, s:I, s:i, s:o, s:o*, s:o?}", "matched", counts.matched,
                     "changed", counts.changed, "left", counts.left, "paused", counts.paused,
                     "unlisted", 0, "items", items, "snapshot",
                     is_dry_run(question) ? merge_snapshots(question, answers, counts.matched)
                                          : NULL,
                     "note", is_dry_run(question) ? NULL : explain(question, counts));
}

const struct question_kind pending_count_question = { "pending count", QUESTION_EXACT,
                                                      answer_change, merge_change };
const struct question_kind pending_change_question = { "pending change", QUESTION_CHANGE,
                                                       answer_change, merge_change };
