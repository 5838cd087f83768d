/* Questions that `retryd doctor` puts to the cluster. None of them changes anything.
 * Every call blocks until its answer or the timeout, so none of this is for the service. */
#ifndef SYS_INSPECT_H
#define SYS_INSPECT_H

#include "config/config.h"

struct inspector;

/* How far a connection got. */
enum contact {
    CONTACT_NO_ANSWER,
    CONTACT_NO_NAME, /* The host name does not resolve. */
    CONTACT_HUNG_UP, /* Something listens there, and ended the connection. */
    CONTACT_BAD_TLS,
    CONTACT_NO_TOKEN, /* From the token endpoint, or for lack of AWS credentials. */
    CONTACT_BAD_LOGIN,
    CONTACT_MADE,
};

/* PERMIT_UNKNOWN comes with err set. */
enum permit { PERMIT_GRANTED, PERMIT_DENIED, PERMIT_UNKNOWN };

struct cluster_broker {
    int32_t id;
    char *address; /* As it advertises it. */
};

struct cluster_topic {
    char *name;
    int partitions;
    int leaderless;
    int fewest_replicas;
};

struct cluster {
    GArray *brokers; /* struct cluster_broker */
    GArray *topics;  /* struct cluster_topic: those that this user may describe, by name. */
};

struct inspector *inspector_open(const struct config *config, int timeout_ms, struct error *err);

/* Accepts NULL. */
void inspector_close(struct inspector *inspector);

/* With CONTACT_MADE, `cluster` lasts as long as the inspector. Otherwise err has the cause. */
enum contact inspect_cluster(struct inspector *inspector, const struct cluster **cluster,
                             struct error *err);

/* Returns 0 if the broker answers at the address that it advertises. */
MUST_CHECK int inspect_broker(struct inspector *inspector, int32_t id, struct error *err);

enum permit inspect_may_join(struct inspector *inspector, struct error *err);

/* The topic must exist. Unknown if the group may not be joined. */
enum permit inspect_may_read(struct inspector *inspector, const char *topic, struct error *err);

/* Offers a record above `limit_bytes`, the topic's max.message.bytes. A broker checks the right
 * before the size, so which refusal it gives tells. Only for retryd's own topics. */
enum permit inspect_may_write(struct inspector *inspector, const char *topic, int64_t limit_bytes,
                              struct error *err);

/* The same from the broker's list of rights, with nothing sent. Unknown before librdkafka 2.3. */
enum permit inspect_has_write_right(struct inspector *inspector, const char *topic,
                                    struct error *err);

/* Asks the broker to validate a creation without making the topic. `settings` is name, value, ...,
 * NULL. A denial sets err too. */
enum permit inspect_may_create(struct inspector *inspector, const char *topic, int partitions,
                               char **settings, struct error *err);

#endif
