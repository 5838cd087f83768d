/* The places in Kafka that an erasure has to reach, and how far each has got.
 *
 * An erasure names no record. It is a time on the state topic, and asks that all which was finished
 * with by then be gone. Whichever instance looks after a place notes there too when it is done. */
#ifndef CLUSTER_PURGE_H
#define CLUSTER_PURGE_H

#include "cluster/instance.h"
#include "cluster/reader.h"

#define ERASURE_ASKED "asked"

struct purge {
    struct instance *instance;
    char *place;          /* A topic, or TOPIC/PARTITION. */
    int64_t erasure_ms;   /* The one that it works on. A later one has to wait its turn. */
    struct error problem; /* Why it cannot go on; empty if it can. */
    bool is_busy;         /* It waits for the broker. */
    int64_t rest_until_ms;

    /* For a partition: all below `goal` is to go, and all below `head` may. Each can be ABSENT. */
    int64_t log, goal, head;
    struct partition_offset end; /* Of a topic that is being emptied. */
};

struct purges {
    struct instance *instance;
    int64_t asked_ms;
    GHashTable *all;
    GPtrArray *left; /* What purges_visit has returned since the caller emptied this. */
};

/* The time of the latest erasure, or 0. A failure of the store shows at db_check. */
int64_t erasure_asked_ms(struct instance *instance);

void purges_init(struct purges *purges, struct instance *instance);

/* Call after the admin client and the decisions are closed. */
void purges_clear(struct purges *purges);

/* These return NULL if the place is done. `log` changes when the partition is another log. */
struct purge *purges_visit(struct purges *purges, const char *place);
struct purge *purges_visit_partition(struct purges *purges, const struct reader *reader,
                                     int64_t log);

/* Whether to do anything now. */
bool purge_is_due(const struct purge *purge);

/* Sets its problem, and has it rest. */
void purge_put_off(struct purge *purge, const char *what, const char *why);

/* Notes that the place is done. */
void purge_finish(struct purge *purge);

/* Takes a step towards trimming the partition up to the goal, but never past `kept`, the lowest
 * offset that must stay. Returns false if it is that which holds it up. */
bool purge_trim(struct purge *purge, struct reader *reader, int64_t kept);

/* Empties the first partition of a topic that nothing needs. */
void purge_empty(struct purge *purge);

#endif
