#include "demo/billing.h"

#include <retryd.h>
#include <syslog.h>

#include "base/log.h"
#include "demo/story.h"

struct billing {
    struct demo *demo;
    retryd_consumer *consumer;
};

static int save_order(retryd_record *record, void *context)
{
    struct demo *demo = context;
    const rd_kafka_message_t *message = retryd_record_message(record);
    uint32_t attempt = retryd_record_attempt(record);
    uint32_t replays = retryd_record_replays(record);
    struct verdict verdict = shop_judge((struct slice){ message->payload, message->len }, attempt,
                                        replays, &demo->trouble);
    story_tell(demo->story, &verdict, attempt, replays);
    if (!verdict.type) {
        demo->succeeded++;
        return 0;
    }
    demo->failed++;
    return verdict.is_permanent ? retryd_fail_permanently(record, verdict.type, verdict.message)
                                : retryd_fail(record, verdict.type, verdict.message);
}

/* The story tells of retries and dead letters, so only real trouble is logged. */
static void on_log(int level, const char *line, void *context)
{
    log_write(level <= LOG_ERR ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, NULL, "consumer: %s", line);
}

static retryd_config *make_config(const struct demo *demo, const struct policy *policy)
{
    retryd_config *config = retryd_config_new(demo->group);
    retryd_config_set_kafka(config, "bootstrap.servers", demo->brokers);
    retryd_config_set_kafka(config, "fetch.wait.max.ms", DEMO_FETCH_WAIT_MS);
    retryd_config_set_kafka(config, "session.timeout.ms", "10000");
    retryd_config_set_flags(config, demo->mock ? RETRYD_SKIP_TOPIC_CHECKS : 0);
    retryd_config_on_log(config, on_log, NULL);

    int64_t delays_ms[POLICY_OPTIONS_MAX];
    for (size_t i = 0; i < policy->count; i++)
        delays_ms[i] = policy->real_ms[i] / policy->time_factor;
    retryd_config_set_delays(config, delays_ms, policy->count);

    /* The tiers are compressed alike, so a retry takes the one that it would in real time. */
    for (size_t i = 0; i < policy_tiered.count; i++)
        retryd_config_add_tier(config, policy_tiered.real_ms[i] / policy->time_factor,
                               demo->config->topics[i]);
    retryd_config_set_dead_letter_topic(config, demo->config->dead_letter_topic);
    return config;
}

struct billing *billing_open(struct demo *demo, struct error *err)
{
    retryd_error error;
    retryd_config *config = make_config(demo, demo->policy);
    retryd_consumer *consumer =
        retryd_consumer_new(config, (const char *[]){ demo->topic }, 1, save_order, demo, &error);
    retryd_config_free(config);
    if (!consumer) {
        error_format(err, "start the demo's consumer: %s", error.text);
        return NULL;
    }
    struct billing *billing = g_new(struct billing, 1);
    *billing = (struct billing){ demo, consumer };
    return billing;
}

void billing_close(struct billing *billing)
{
    if (!billing)
        return;
    retryd_error error;
    if (retryd_consumer_close(billing->consumer, &error) != 0)
        log_warn("stop the demo's consumer: %s", error.text);
    g_free(billing);
}

int billing_step(struct billing *billing, struct error *err)
{
    retryd_error error;
    int rc = retryd_consumer_step(billing->consumer, 0, &error);
    return rc < 0 ? FAIL(err, "the demo's consumer has failed: %s", error.text) : rc;
}

bool billing_is_ready(const struct billing *billing)
{
    return retryd_consumer_is_ready(billing->consumer);
}

int billing_set_policy(struct billing *billing, const struct policy *policy, struct error *err)
{
    retryd_error error;
    retryd_config *config = make_config(billing->demo, policy);
    int rc = retryd_consumer_set_policy(billing->consumer, config, &error);
    retryd_config_free(config);
    if (rc != 0)
        return FAIL(err, "%s", error.text);
    billing->demo->policy = policy;
    return 0;
}
