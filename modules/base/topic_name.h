/* What Kafka allows a topic to be called. */
#ifndef BASE_TOPIC_NAME_H
#define BASE_TOPIC_NAME_H

#include "base/slice.h"

enum { TOPIC_NAME_MAX = 249 };

bool is_topic_name(struct slice name);

#endif
