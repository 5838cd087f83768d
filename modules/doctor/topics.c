/* The topics that retryd reads, their settings, and the rights to them and to the group. */
#include "doctor/exam.h"

enum { REPLICAS_WANTED = 3 };

/* What has been found for all the topics together. */
struct survey {
    struct exam *exam;
    int sound, to_create;
    bool has_all_rights;
};

static void need_right(struct survey *survey, enum permit permit, const struct error *err,
                       enum verdict verdict, const char *operation, const char *topic,
                       const char *loss)
{
    if (!exam_need_right(survey->exam, permit, err, verdict, operation, topic, loss))
        survey->has_all_rights = false;
}

static enum permit permit_of(enum admin_result result)
{
    return result == ADMIN_DONE     ? PERMIT_GRANTED
           : result == ADMIN_DENIED ? PERMIT_DENIED
                                    : PERMIT_UNKNOWN;
}

static void check_group(struct survey *survey)
{
    struct exam *exam = survey->exam;
    struct error err;
    enum permit permit = inspect_may_join(exam->inspector, &err);
    exam->may_join = permit == PERMIT_GRANTED;
    survey->has_all_rights = exam->may_join;
    if (permit == PERMIT_DENIED) {
        report_add(exam->report, VERDICT_FAIL, "rights",
                   "no Read right on group %s, so retryd cannot join it", exam->config->group_id);
        exam_mend_right(exam, "Read", "group", exam->config->group_id);
    } else if (permit == PERMIT_UNKNOWN) {
        report_add(exam->report, VERDICT_FAIL, "brokers", "no broker coordinates group %s: %s",
                   exam->config->group_id, err.text);
        report_mend(exam->report, "a new cluster needs a moment; a small one needs an "
                                  "offsets.topic.replication.factor no higher than its size");
    }
}

static void check_missing(struct survey *survey, const char *name)
{
    struct exam *exam = survey->exam;
    const struct config *config = exam->config;
    int partitions = topic_partitions(config, name);
    g_auto(GStrv) settings = topic_settings(config, name);
    struct error err = { "[retry] create_topics is false" };
    /* Where a policy refuses the settings, retryd creates the topic without them. */
    char *least[] = { NULL };
    if (config->create_topics &&
        inspect_may_create(exam->inspector, name, partitions, least, &err) == PERMIT_GRANTED) {
        survey->to_create++;
        return;
    }
    g_autofree char *command =
        topic_creation_command(config, name, partitions, (const char **)settings);
    report_add(exam->report, VERDICT_FAIL, "topics",
               "%s does not exist, and retryd cannot create it: %s", name, err.text);
    report_mend(exam->report, "%s", command);
}

static bool is_retention_capped(struct exam *exam, const char *name)
{
    struct reply reply = { 0 };
    admin_alter(exam->admin, name, (const char *const[]){ "retention.ms", "-1", NULL }, true,
                reply_keep, &reply);
    return reply_await(&reply) == ADMIN_DENIED && !reply.answer.lacks_right;
}

static void check_settings(struct exam *exam, const char *name, const struct admin_answer *found)
{
    g_autofree char *unreported = topic_explain_unreported(name, found);
    if (unreported) {
        report_add(exam->report, VERDICT_WARN, "topics", "%s", unreported);
        report_mend(exam->report, "compare it with what `retryd topics` prints");
    }

    struct topic_faults faults = topic_find_faults(exam->config, name, found);
    enum harm harm = topic_worst_harm(&faults);
    if (harm == HARM_NONE)
        return;
    g_autofree char *what = topic_explain_faults(name, &faults);
    g_autofree char *command = topic_mending_command(exam->config, name, &faults);
    bool is_copied = harm == HARM_EXPIRY && is_retention_capped(exam, name);
    report_add(exam->report, harm == HARM_SLIGHT || is_copied ? VERDICT_WARN : VERDICT_FAIL,
               "topics", "%s%s", what,
               is_copied ? ". The cluster does not allow that, so retryd copies records forward"
                         : "");
    report_mend(exam->report, "%s", command);
}

static void check_replicas(struct exam *exam, const struct cluster_topic *topic)
{
    int wanted = (int)MIN(exam->cluster->brokers->len, REPLICAS_WANTED);
    if (topic->leaderless > 0) {
        report_add(exam->report, VERDICT_FAIL, "topics", "%s has no leader for %d of %d partitions",
                   topic->name, topic->leaderless, topic->partitions);
        report_mend(exam->report, "start the brokers that hold them; kafka-topics.sh --describe "
                                  "--unavailable-partitions names those");
    } else if (topic->fewest_replicas < wanted) {
        report_add(exam->report, VERDICT_WARN, "topics",
                   "%s has a replication factor of %d, and what waits is only as safe as that",
                   topic->name, topic->fewest_replicas);
        report_mend(exam->report, "raise it to %d with kafka-reassign-partitions.sh", wanted);
    }
}

static void check_read(struct survey *survey, const char *name)
{
    struct error err;
    if (survey->exam->may_join)
        need_right(survey, inspect_may_read(survey->exam->inspector, name, &err), &err,
                   VERDICT_FAIL, "Read", name, "retryd cannot see what is on it");
}

static void check_own(struct survey *survey, const char *name, const char *loss_of_write)
{
    struct exam *exam = survey->exam;
    const struct cluster_topic *topic = exam_find_topic(exam, name);
    struct reply reply = { 0 };
    admin_describe(exam->admin, name, reply_keep, &reply);
    enum admin_result result = reply_await(&reply);

    if (result == ADMIN_NO_TOPIC) {
        check_missing(survey, name);
        return;
    }
    if (!topic && result == ADMIN_DENIED) {
        survey->has_all_rights = false;
        report_add(exam->report, VERDICT_FAIL, "rights",
                   "topic %s does not exist, or there is no right on it at all", name);
        exam_mend_right(exam,
                        "Read --operation Write --operation Create --operation DescribeConfigs",
                        "topic", name);
        return;
    }

    int troubles = report_troubles(exam->report);
    if (result == ADMIN_DONE)
        check_settings(exam, name, &reply.answer);
    if (topic)
        check_replicas(exam, topic);
    survey->sound += result == ADMIN_DONE && report_troubles(exam->report) == troubles;

    need_right(survey, permit_of(result), &reply.problem, VERDICT_WARN, "DescribeConfigs", name,
               "its retention and size limit go unchecked");
    check_read(survey, name);
    struct error err;
    need_right(survey,
               inspect_may_write(exam->inspector, name, reply.answer.max_record_bytes, &err), &err,
               VERDICT_FAIL, "Write", name, loss_of_write);
}

static void check_trimming(struct survey *survey)
{
    const char *name = survey->exam->config->dead_letter_topic;
    if (!exam_find_topic(survey->exam, name) || survey->exam->config->dead_letter_retention_ms > 0)
        return;
    /* No record stands below offset 0. */
    struct reply reply = { 0 };
    admin_trim(survey->exam->admin, &(struct partition_offset){ name, 0, 0 }, 1, reply_keep,
               &reply);
    need_right(
        survey, permit_of(reply_await(&reply)), &reply.problem, VERDICT_WARN, "Delete", name,
        "resolved dead letters stay on it for ever, unless [retry] dead_letter_retention is set");
}

static void check_adopted(struct survey *survey, const struct adopt_config *adoption)
{
    struct exam *exam = survey->exam;
    for (char **name = adoption->topics; *name; name++) {
        if (exam_find_topic(exam, *name)) {
            check_read(survey, *name);
            continue;
        }
        report_add(exam->report, VERDICT_WARN, "topics",
                   "the adopted topic %s does not exist, or there is no right on it", *name);
        report_mend(exam->report, "check its spelling in [adopt:%s], and grant Read on it",
                    adoption->name);
    }
}

void check_topics(struct exam *exam)
{
    const struct config *config = exam->config;
    struct survey survey = { exam };
    check_group(&survey);
    for (char **name = config->topics; *name; name++)
        check_own(&survey, *name, "dead letters cannot be replayed through it");
    check_own(&survey, config->dead_letter_topic, "dead letters stay waiting");
    check_own(&survey, config->state_topic, "nothing can be paused, cancelled or resolved");
    check_own(&survey, config->progress_topic, "a takeover repeats deliveries");
    check_own(&survey, config->fleet_topic, "an instance answers only for itself");
    check_trimming(&survey);
    for (guint i = 0; i < config->adoptions->len; i++)
        check_adopted(&survey, config->adoptions->pdata[i]);

    int count = (int)g_strv_length((char **)config->own_topics);
    g_autofree char *max_delay = units_format_duration(config->max_delay_ms);
    g_autofree char *max_size = units_format_size(config->max_record_bytes);
    if (survey.sound > 0)
        report_add(exam->report, VERDICT_OK, "topics",
                   "%d of %d have the settings for delays of %s and records of %s", survey.sound,
                   count, max_delay, max_size);
    if (survey.to_create > 0)
        report_add(exam->report, VERDICT_OK, "topics",
                   "%d of %d do not exist yet, and retryd may create them when it starts",
                   survey.to_create, count);
    if (survey.has_all_rights)
        report_add(exam->report, VERDICT_OK, "rights",
                   "may join group %s, and use those of retryd's topics that exist",
                   config->group_id);
}
