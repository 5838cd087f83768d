#include "demo/orders.h"

#include "demo/consumers.h"
#include "demo/story.h"

struct reader {
    struct demo *demo;
    enum department group;
    GHashTable *refused; /* The ids that the database has failed, until their wrappers are in. */
};

struct orders {
    struct reader billing, shipping;
};

static void note_refusal(struct reader *reader, const retryd_record *record)
{
    reader->demo->costs[reader->group].failed_calls++;
    g_hash_table_add(reader->refused, g_strdup(retryd_record_id(record)));
}

static void on_metric(retryd_event event, const char *topic, const char *id, const char *reason,
                      void *context)
{
    struct reader *reader = context;
    if (event != RETRYD_EVENT_HELD && g_hash_table_remove(reader->refused, id))
        reader->demo->costs[reader->group].dead_letters += event == RETRYD_EVENT_DEAD;
}

static int bill(retryd_record *record, void *context)
{
    struct reader *reader = context;
    struct demo *demo = reader->demo;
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
    if (verdict.is_permanent)
        return retryd_fail_permanently(record, verdict.type, verdict.message);
    if (demo->trouble.is_database_down)
        note_refusal(reader, record);
    return retryd_fail(record, verdict.type, verdict.message);
}

static int ship(retryd_record *record, void *context)
{
    struct reader *reader = context;
    if (!reader->demo->trouble.is_database_down)
        return 0;
    note_refusal(reader, record);
    return retryd_fail_unavailable(record, SHOP_DATABASE, SHOP_DOWN_TYPE, SHOP_DOWN_MESSAGE);
}

static retryd_config *make_config(struct reader *reader, const struct policy *policy)
{
    retryd_config *config = consumers_config(reader->demo, reader->group);
    retryd_config_on_metrics(config, on_metric, reader);
    int64_t delays_ms[POLICY_OPTIONS_MAX];
    for (size_t i = 0; i < policy->count; i++)
        delays_ms[i] = policy->real_ms[i] / policy->time_factor;
    retryd_config_set_delays(config, delays_ms, policy->count);

    /* The tiers are compressed alike, so a retry takes the one that it would in real time. A wait
     * for the database is not compressed. */
    for (size_t i = 1; reader->group == GROUP_BILLING && i < policy_tiered.count; i++)
        retryd_config_add_tier(config, policy_tiered.real_ms[i] / policy->time_factor,
                               reader->demo->config->topics[i]);
    return config;
}

static struct reader new_reader(struct demo *demo, enum department group)
{
    return (struct reader){ demo, group,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
}

int orders_open(struct demo *demo, struct error *err)
{
    struct orders *orders = demo->orders = g_new(struct orders, 1);
    orders->billing = new_reader(demo, GROUP_BILLING);
    orders->shipping = new_reader(demo, GROUP_SHIPPING);
    if (consumers_add(demo, GROUP_BILLING, make_config(&orders->billing, demo->policy), bill,
                      &orders->billing, err) != 0)
        return -1;
    return consumers_add(demo, GROUP_SHIPPING, make_config(&orders->shipping, demo->policy), ship,
                         &orders->shipping, err);
}

void orders_free(struct orders *orders)
{
    if (!orders)
        return;
    g_hash_table_unref(orders->billing.refused);
    g_hash_table_unref(orders->shipping.refused);
    g_free(orders);
}

int orders_set_policy(struct demo *demo, const struct policy *policy, struct error *err)
{
    struct reader *readers[] = { &demo->orders->billing, &demo->orders->shipping };
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        retryd_error error;
        retryd_config *config = make_config(readers[i], policy);
        int rc = retryd_consumer_set_policy(demo->consumers[readers[i]->group], config, &error);
        retryd_config_free(config);
        if (rc != 0)
            return FAIL(err, "%s", error.text);
    }
    demo->policy = policy;
    return 0;
}
