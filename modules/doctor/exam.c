#include "doctor/exam.h"

#include <ev.h>

#include "sys/properties.h"

void reply_keep(void *context, const struct admin_answer *answer)
{
    struct reply *reply = context;
    reply->answer = *answer;
    error_format(&reply->problem, "%s", answer->problem);
    reply->answer.problem = reply->problem.text;
    reply->answer.members = NULL;
    reply->has_come = true;
}

enum admin_result reply_await(struct reply *reply)
{
    while (!reply->has_come)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    return reply->answer.result;
}

const struct cluster_topic *exam_find_topic(const struct exam *exam, const char *name)
{
    for (guint i = 0; i < exam->cluster->topics->len; i++) {
        const struct cluster_topic *topic =
            &g_array_index(exam->cluster->topics, struct cluster_topic, i);
        if (g_str_equal(topic->name, name))
            return topic;
    }
    return NULL;
}

void exam_mend_right(struct exam *exam, const char *operation, const char *kind, const char *name)
{
    if (kafka_uses_iam(exam->config)) {
        report_mend(exam->report,
                    "in the role's IAM policy, allow the kafka-cluster action for %s on %s %s",
                    operation, kind, name);
        return;
    }
    const struct setting *user =
        settings_find(exam->config->settings, "kafka", NULL, "sasl.username");
    g_autofree char *principal = g_strconcat("User:", user ? user->value : "NAME", NULL);
    g_autofree char *quoted_principal = g_shell_quote(principal);
    g_autofree char *quoted_name = g_shell_quote(name);
    report_mend(exam->report,
                "kafka-acls.sh --bootstrap-server BROKER --add --allow-principal %s "
                "--operation %s --%s %s",
                quoted_principal, operation, kind, quoted_name);
}

bool exam_need_right(struct exam *exam, enum permit permit, const struct error *err,
                     enum verdict verdict, const char *operation, const char *topic,
                     const char *loss)
{
    if (permit == PERMIT_GRANTED)
        return true;
    if (permit == PERMIT_DENIED)
        report_add(exam->report, verdict, "rights", "no %s right on topic %s, so %s", operation,
                   topic, loss);
    else
        report_add(exam->report, VERDICT_NOTE, "rights",
                   "cannot tell whether there is a %s right on topic %s: %s", operation, topic,
                   err->text);
    exam_mend_right(exam, operation, "topic", topic);
    return false;
}
