/* What has happened in one history: its story, its digest and its outcome. */
#ifndef SIM_HISTORY_H
#define SIM_HISTORY_H

#include "world.h"

struct history {
    bool is_told;    /* The story and the nodes' logs go to standard output. */
    uint64_t digest; /* Of all that the nodes wrote to Kafka and to their disks, and when. */
    int64_t faults, orders, retries, repeats;
    char rule[32]; /* The first that was broken, or empty. */
    char detail[512];
};

extern struct history history;

/* A line of the story. The arguments are evaluated only if it is told. */
#define TELL(...) (history.is_told ? history_tell(__VA_ARGS__) : (void)0)
void history_tell(const char *format, ...) G_GNUC_PRINTF(1, 2);

void history_mix(uint64_t number);

/* Notes a broken rule, which ends the history. */
void blame(const char *rule, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
