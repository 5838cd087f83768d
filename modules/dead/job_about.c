#include "dead/job_about.h"

#include "store/dead.h"
#include "wire/cause.h"
#include "wire/outgoing.h"

enum { WORDS_MAX = 300 };

static bool names_one(const struct filter *filter)
{
    return filter->id.data || filter->ref.data;
}

static json_t *put_in_words(const struct wrapper *wrapper, bool is_one)
{
    g_autoptr(GString) error = g_string_new(NULL);
    if (!is_one)
        cause_of(wrapper, error);
    if (error->len == 0)
        wrapper_last_error(wrapper, error);
    g_string_truncate(error, strcspn(error->str, "\r\n"));
    return json_pack("{s:o, s:o, s:o, s:o*}", "error",
                     json_text(slice_cut(slice_of_string(error), WORDS_MAX)), "topic",
                     json_text(slice_cut(wrapper->original.topic, WORDS_MAX)), "group",
                     json_text(wrapper->group), "key",
                     is_one ? json_bytes(slice_cut(wrapper->original.key, WORDS_MAX)) : NULL);
}

/* Any dead letter of a cause tells of it. An id that several share tells of none. */
static bool take(void *context, const struct dead_entry *entry)
{
    struct job_about *about = context;
    bool is_one = names_one(&about->filter);
    if (about->words) {
        g_clear_pointer(&about->words, json_decref);
        about->is_through = true;
        return false;
    }
    struct wrapper wrapper;
    if (wrapper_decode(&wrapper, entry->bytes, &(struct error){ "" }) == 0)
        about->words = put_in_words(&wrapper, is_one);
    wrapper_clear(&wrapper);
    about->is_through = !is_one;
    return is_one;
}

bool job_about_step(struct job_about *about, struct instance *instance, const struct filter *filter)
{
    if (!names_one(filter) && (filter->cause == 0 || filter->cause == DEAD_OTHER_CAUSES))
        return true;
    if (!about->query) {
        /* Without these it finds one at once, and waits for no schema. */
        about->filter = *filter;
        about->filter.text = about->filter.error = NO_SLICE;
        about->query = dead_query_new(instance, &about->filter, (struct dead_query_options){ 0 });
    }
    return dead_query_walk(about->query, take, about) || about->is_through;
}

void job_about_clear(struct job_about *about)
{
    dead_query_free(about->query);
    json_decref(about->words);
}
