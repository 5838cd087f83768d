/* The demo's standard output. It follows at most one new order a second from its first failure to
 * its end, so the terminal stays readable at any traffic. */
#ifndef DEMO_STORY_H
#define DEMO_STORY_H

#include "demo/state.h"

struct story *story_new(const struct demo *demo);
void story_free(struct story *story);

/* The dashboard's address, and what is about to happen. */
void story_introduce(const struct story *story);

void story_tell_controls(const struct story *story);

/* One delivery to the consumer. */
void story_tell(struct story *story, const struct verdict *verdict, uint32_t attempt,
                uint32_t replays);

/* These say nothing if nothing has changed. */
void story_tell_totals(struct story *story, int64_t waiting, int64_t dead_letters);
void story_tell_outage(struct story *story);

#endif
