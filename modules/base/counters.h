/* What has happened since the start, counted by route, and by retry topic. */
#ifndef BASE_COUNTERS_H
#define BASE_COUNTERS_H

#include "base/slice.h"

/* Further routes are counted together, with "_other" for each name. */
enum { COUNTERS_TALLIES_MAX = 500, LATENESS_BUCKETS = 14 };

/* The upper bounds of all buckets but the last. */
extern const int64_t lateness_bounds_ms[LATENESS_BUCKETS - 1];

struct tally {
    char *source, *group, *target;
    int64_t received;
    int64_t released;
    int64_t dead;
    int64_t lateness[LATENESS_BUCKETS];
    int64_t lateness_sum_ms;
};

struct tier_tally {
    int64_t received;
    int64_t released;
};

struct counters {
    GHashTable *tallies; /* "SOURCE TARGET GROUP" to struct tally. */
    GHashTable *tiers;   /* Topic to struct tier_tally. */
    int64_t skipped;
    int64_t unreadable_receipts, schedules_ended;
    int64_t followers_released, followers_out_of_turn;
    int64_t send_failures;
    int64_t store_failures;
    int64_t commit_failures;
};

struct counters *counters_new(void);
void counters_free(struct counters *counters);

/* Both live as long as the counters. */
struct tally *counters_tally(struct counters *counters, struct slice source, struct slice group,
                             struct slice target);
struct tier_tally *counters_tier(struct counters *counters, const char *topic);

void tally_release(struct tally *tally, int64_t lateness_ms);

#endif
