/* The topics of every history. */
#ifndef SIM_NAMES_H
#define SIM_NAMES_H

#define FIRST_TIER "retry-a"
#define SECOND_TIER "retry-b"
#define DEAD_LETTERS "retry-dlq"
#define STATE "retry-state"
#define PROGRESS "retry-state-progress"

enum { TIERS = 2 };
static const char *const tier_names[TIERS] = { FIRST_TIER, SECOND_TIER };

/* NARROW refuses large records, and faults may delete DOOMED. */
enum target { WIDE, NARROW, DOOMED, TARGETS };
static const char *const target_names[TARGETS] = { "orders", "billing", "doomed" };

#endif
