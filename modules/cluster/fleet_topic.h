/* Carries messages between the instances of one group. Each hears what the others say while it
 * runs. A message can be lost, so whoever needs one says it again. docs/wire-format.md has the
 * format. */
#ifndef CLUSTER_FLEET_TOPIC_H
#define CLUSTER_FLEET_TOPIC_H

#include "base/json.h"
#include "cluster/instance.h"

enum { FLEET_MESSAGE_MAX_BYTES = 256 << 20 };

/* Valid during the call. */
struct fleet_message {
    int64_t from; /* Each process has a random number. */
    const char *type;
    json_t *body;
};

struct fleet_topic *fleet_topic_new(struct instance *instance,
                                    void (*on_heard)(void *context,
                                                     const struct fleet_message *message),
                                    void *context);

/* Call after the producer is closed, and before instance->readers is. */
void fleet_topic_free(struct fleet_topic *topic);

/* Begins to listen, or after a failure tries again. */
void fleet_topic_start(struct fleet_topic *topic);

/* To one instance, or with 0 to all others. Takes over the body. Returns false if it is too large.
 */
bool fleet_topic_say(struct fleet_topic *topic, int64_t to, const char *type, json_t *body);

bool fleet_topic_is_started(const struct fleet_topic *topic);

/* Why the broker refuses what is said, or NULL. */
const char *fleet_topic_problem(const struct fleet_topic *topic);

#endif
