/* The start-up checks on a source topic, and the creation of the group's own. */
#ifndef RETRYD_TOPICS_H
#define RETRYD_TOPICS_H

#include "publisher.h"

/* retryd_publisher_prepare, which also tells whether topic is known to be compacted. Blocks. */
int retryd_topics_prepare(retryd_publisher *publisher, const char *topic, bool *is_compacted,
                          retryd_error *error);

/* Says why retries cannot return to a compacted topic. Returns -1. */
int retryd_topics_refuse_compacted(const char *topic, retryd_error *error);

#endif
