/* The topics that records may be delivered to. Nothing is ever sent to one. */
#include <fnmatch.h>
#include <inttypes.h>

#include "doctor/exam.h"

enum { TARGETS_MAX = 1000, QUESTIONS_MAX = 50, NAMES_SHOWN = 5, KAFKA_LOG_OVERHEAD = 12 };

/* The targets that have one fault. */
struct suspects {
    int count;
    GString *names;
};

/* Each list twice: for topics that only "*" lets in, which may never see a retry, and for those
 * that the configuration names. */
struct survey {
    struct exam *exam;
    struct suspects compacted[2], large[2], hidden[2], closed[2];
    int64_t largest_bytes;
    struct error unlisted; /* Why the right to write cannot be seen. */
};

static void suspect(struct suspects *suspects, const char *name)
{
    if (suspects->count == 0)
        suspects->names = g_string_new(name);
    else if (suspects->count < NAMES_SHOWN)
        g_string_append_printf(suspects->names, ", %s", name);
    suspects->count++;
}

/* Reports both lists, and frees them. */
static void accuse(struct exam *exam, struct suspects *lists, const char *check, const char *fault,
                   const char *mend)
{
    for (int is_named = 1; is_named >= 0; is_named--) {
        const struct suspects *list = &lists[is_named];
        if (list->count == 0)
            continue;
        g_autoptr(GString) names = list->names;
        if (list->count > NAMES_SHOWN)
            g_string_append_printf(names, " and %d more", list->count - NAMES_SHOWN);
        report_add(exam->report, is_named ? VERDICT_WARN : VERDICT_NOTE, check, "%s: %s",
                   names->str, fault);
        report_mend(exam->report, "%s%s", is_named ? "" : "if one of them gets retries, ", mend);
    }
}

static bool is_named(const struct config *config, const char *topic)
{
    for (guint i = 0; i < config->targets->len; i++) {
        const char *glob = ((const struct target_config *)config->targets->pdata[i])->name;
        if (!g_str_equal(glob, "*") && fnmatch(glob, topic, 0) == 0)
            return true;
    }
    for (char **glob = config->allow_targets; *glob; glob++) {
        if (!g_str_equal(*glob, "*") && fnmatch(*glob, topic, 0) == 0)
            return true;
    }
    return false;
}

static void judge(struct survey *survey, const char *name, const struct admin_answer *found)
{
    const struct config *config = survey->exam->config;
    bool named = is_named(config, name);
    if (found->result == ADMIN_DENIED || found->result == ADMIN_FAILED)
        suspect(&survey->hidden[named], name);
    if (found->is_compacted && !config_target(config, name).allow_compacted)
        suspect(&survey->compacted[named], name);
    if (found->result == ADMIN_DONE &&
        found->max_record_bytes > config->max_record_bytes + KAFKA_LOG_OVERHEAD) {
        suspect(&survey->large[named], name);
        survey->largest_bytes = MAX(survey->largest_bytes, found->max_record_bytes);
    }
    if (!*survey->unlisted.text) {
        struct error err;
        enum permit permit = inspect_has_write_right(survey->exam->inspector, name, &err);
        if (permit == PERMIT_DENIED)
            suspect(&survey->closed[named], name);
        else if (permit == PERMIT_UNKNOWN)
            survey->unlisted = err;
    }
}

static void describe_all(struct survey *survey, const GPtrArray *names)
{
    for (guint first = 0; first < names->len; first += QUESTIONS_MAX) {
        guint count = MIN(QUESTIONS_MAX, names->len - first);
        g_autofree struct reply *replies = g_new0(struct reply, count);
        for (guint i = 0; i < count; i++)
            admin_describe(survey->exam->admin, names->pdata[first + i], reply_keep, &replies[i]);
        for (guint i = 0; i < count; i++)
            reply_await(&replies[i]);
        for (guint i = 0; i < count; i++)
            judge(survey, names->pdata[first + i], &replies[i].answer);
    }
}

/* A name that is no glob should be a topic, and one that records may go to. */
static void check_name(struct exam *exam, const char *name, const char *place)
{
    struct error err;
    if (strpbrk(name, "*?[") || g_str_equal(name, exam->probe_topic))
        return;
    if (config_check_target(exam->config, slice_of(name), &err) != 0) {
        report_add(exam->report, VERDICT_WARN, "targets", "%s has no effect: %s", place, err.text);
        report_mend(exam->report, "allow that target, or remove the name");
    } else if (!exam_find_topic(exam, name)) {
        report_add(exam->report, VERDICT_WARN, "targets",
                   "%s does not exist or there is no right on it, so its retries would be "
                   "dead-lettered",
                   name);
        report_mend(exam->report, "check its spelling in %s, create it, or grant Write on it",
                    place);
    }
}

/* Returns the topics to look at, the named ones first, and sets how many there are in all. */
static GPtrArray *choose_targets(const struct exam *exam, guint *total)
{
    GPtrArray *names = g_ptr_array_new();
    for (int named = 1; named >= 0; named--) {
        for (guint i = 0; i < exam->cluster->topics->len; i++) {
            char *name = g_array_index(exam->cluster->topics, struct cluster_topic, i).name;
            struct error err;
            if (is_named(exam->config, name) == named && !g_str_equal(name, exam->probe_topic) &&
                config_check_target(exam->config, slice_of(name), &err) == 0)
                g_ptr_array_add(names, name);
        }
    }
    *total = names->len;
    g_ptr_array_set_size(names, (int)MIN(names->len, TARGETS_MAX));
    return names;
}

void check_targets(struct exam *exam)
{
    const struct config *config = exam->config;
    int troubles = report_troubles(exam->report);
    for (guint i = 0; i < config->targets->len; i++) {
        const char *name = ((const struct target_config *)config->targets->pdata[i])->name;
        g_autofree char *heading = settings_heading("target", name);
        check_name(exam, name, heading);
    }
    for (char **name = config->allow_targets; *name; name++)
        check_name(exam, *name, "[retry] allow_targets");

    struct survey survey = { exam };
    guint total = 0;
    g_autoptr(GPtrArray) names = choose_targets(exam, &total);
    describe_all(&survey, names);

    accuse(exam, survey.compacted, "targets",
           "compacted, so retries are refused: a late one would overwrite a newer value",
           "redeliver to a topic of the group's own, or set allow_compacted in [target:NAME]");
    g_autofree char *raise = g_strdup_printf(
        "set [retry] max_record_size to %" PRId64 "KiB, and run doctor again for the retry topics",
        (survey.largest_bytes - KAFKA_LOG_OVERHEAD + KIB - 1) / KIB);
    accuse(exam, survey.large, "targets",
           "max.message.bytes is above [retry] max_record_size, so the largest records cannot be "
           "retried and would hold up their consumer",
           raise);
    accuse(exam, survey.hidden, "rights",
           "the settings cannot be read, so a compacted topic would not be refused",
           "grant DescribeConfigs on it with kafka-acls.sh");
    accuse(exam, survey.closed, "rights", "no Write right, so retries would be dead-lettered",
           "grant Write on it with kafka-acls.sh");

    if (*survey.unlisted.text) {
        report_add(exam->report, VERDICT_NOTE, "rights",
                   "the Write right on targets is not checked: %s", survey.unlisted.text);
        report_mend(exam->report, "look with kafka-acls.sh --list, or use retryd's bundle");
    }
    if (total > names->len) {
        report_add(exam->report, VERDICT_NOTE, "targets", "only %u of %u topics are checked",
                   names->len, total);
        report_mend(exam->report, "narrow [retry] allow_targets to those that get retries");
    }
    if (report_troubles(exam->report) == troubles)
        report_add(exam->report, VERDICT_OK, "targets", "looked at %u topic%s that may get retries",
                   names->len, names->len == 1 ? "" : "s");
}
