/* Counts what waits on this instance, a slice at a time. */
#ifndef RETRY_SURVEY_H
#define RETRY_SURVEY_H

#include "base/clock.h"
#include "base/counters.h"
#include "cluster/instance.h"

enum { SURVEY_OVERDUE_AFTER_MS = 2000, SURVEY_MINUTES = 60 };

/* Each does what the one before does, and more. */
enum survey_depth { SURVEY_HEADS, SURVEY_OVERDUE, SURVEY_UPCOMING };

struct holding {
    int64_t waiting;
    int64_t overdue;
    int64_t next_due_ms; /* Or NEVER. */
};

struct survey {
    int64_t now_ms;
    struct holding total;
    int64_t upcoming[SURVEY_MINUTES]; /* What falls due in each minute from now_ms. */
    GHashTable *holdings;             /* By tally. */

    enum survey_depth depth;
    int64_t queue_id; /* Where it stands. */
    int64_t from_ms;
};

void survey_init(struct survey *survey, int64_t now_ms, enum survey_depth depth);
void survey_clear(void *survey);

/* Returns true when it is complete. It ends early if the store fails. */
bool survey_step(struct survey *survey, struct instance *instance);

struct holding survey_holding(const struct survey *survey, const struct tally *tally);

#endif
