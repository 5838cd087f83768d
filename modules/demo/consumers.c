#include "demo/consumers.h"

#include <syslog.h>

#include "base/log.h"

/* The story tells of retries and dead letters, so only real trouble is logged. */
static void on_log(int level, const char *line, void *context)
{
    log_write(level <= LOG_ERR ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG, NULL, "consumer: %s", line);
}

retryd_config *consumers_config(const struct demo *demo, enum department group)
{
    retryd_config *config = retryd_config_new(demo->groups[group]);
    retryd_config_set_kafka(config, "bootstrap.servers", demo->brokers);
    retryd_config_set_kafka(config, "fetch.wait.max.ms", DEMO_FETCH_WAIT_MS);
    retryd_config_set_kafka(config, "session.timeout.ms", "10000");
    retryd_config_set_flags(config, demo->mock ? RETRYD_SKIP_TOPIC_CHECKS : 0);
    retryd_config_on_log(config, on_log, NULL);
    retryd_config_add_tier(config, 0, demo->config->topics[0]);
    retryd_config_set_dead_letter_topic(config, demo->config->dead_letter_topic);
    return config;
}

int consumers_add(struct demo *demo, enum department group, retryd_config *config,
                  retryd_handler *handler, void *context, struct error *err)
{
    retryd_error error;
    const char *topic = demo_source(demo, group);
    demo->consumers[group] = retryd_consumer_new(config, &topic, 1, handler, context, &error);
    retryd_config_free(config);
    return demo->consumers[group] ? 0 : FAIL(err, "start the demo's consumer: %s", error.text);
}

int consumers_step(struct demo *demo, struct error *err)
{
    int more = 0;
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        retryd_error error;
        int rc = retryd_consumer_step(demo->consumers[i], 0, &error);
        if (rc < 0)
            return FAIL(err, "the demo's consumer has failed: %s", error.text);
        more |= rc;
    }
    return more;
}

bool consumers_are_ready(const struct demo *demo)
{
    bool are_ready = true;
    for (size_t i = 0; i < GROUP_COUNT; i++)
        are_ready &= retryd_consumer_is_ready(demo->consumers[i]);
    return are_ready;
}

void consumers_close(struct demo *demo)
{
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        retryd_error error;
        if (retryd_consumer_close(demo->consumers[i], &error) != 0)
            log_warn("stop the demo's consumer: %s", error.text);
    }
}
