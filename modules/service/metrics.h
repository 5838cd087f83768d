/* What has happened since the start, counted by topic and group, and by retry topic. */
#ifndef SERVICE_METRICS_H
#define SERVICE_METRICS_H

#include "base/slice.h"

/* Further pairs of topic and group are counted together, with "_other" for both. */
enum { METRICS_TALLIES_MAX = 500, LATENESS_BUCKETS = 14 };

/* The upper bounds of all buckets but the last. */
extern const int64_t lateness_bounds_ms[LATENESS_BUCKETS - 1];

struct tally {
    char *topic;
    char *group;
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

struct metrics {
    GHashTable *tallies; /* "TOPIC GROUP" to struct tally. */
    GHashTable *tiers;   /* Topic to struct tier_tally. */
    int64_t skipped;
    int64_t send_failures;
    int64_t store_failures;
    int64_t commit_failures;
    int64_t longest_stall_us;
};

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

/* Both live as long as the metrics. */
struct tally *metrics_tally(struct metrics *metrics, struct slice topic, struct slice group);
struct tier_tally *metrics_tier(struct metrics *metrics, const char *topic);

void tally_release(struct tally *tally, int64_t lateness_ms);

#endif
