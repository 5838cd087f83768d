/* The dead letters of one instance: their index, the upkeep of their topic, and the jobs on them.
 * With the headers that it includes, this is all that the layers above see of them.
 */
#ifndef DEAD_DEAD_LETTERS_H
#define DEAD_DEAD_LETTERS_H

#include "dead/edit.h"
#include "dead/erase.h"
#include "dead/job_about.h"
#include "dead/jobs.h"
#include "dead/query.h"

struct dead_letters;
struct purges;

/* Open instance->decisions first. A failure of the store shows at db_check. */
struct dead_letters *dead_letters_open(struct instance *instance, struct job_host host);

/* Close the producer, the admin client and the decisions before, and instance->readers after.
 * Accepts NULL. */
void dead_letters_close(struct dead_letters *dead);

/* For the decisions' events. */
void dead_letters_start(struct dead_letters *dead);
void dead_letters_resolve(struct dead_letters *dead, const char *name, int64_t covers_ms);
void dead_letters_note_claims(struct dead_letters *dead);

void dead_letters_sweep(struct dead_letters *dead);

/* Whether no job or edit waits for the broker. */
bool dead_letters_are_idle(const struct dead_letters *dead);

/* Whether their topic has been read since the start or its re-creation, as far as there is room. */
bool dead_letters_are_indexed(const struct dead_letters *dead);

struct dead_status {
    int64_t count;     /* Unresolved, and listed. */
    int64_t unindexed; /* Records of the topic that have yet to be read. */
    bool is_full;      /* They have used their share of the store. */
    bool is_behind;    /* It is catching up, as after a start or once there is room again. */
};

/* A failure of the store shows at db_check. */
struct dead_status dead_letters_status(struct dead_letters *dead);

struct jobs *dead_letters_jobs(struct dead_letters *dead);

/* dead_edit_start. */
enum dead_edit_start dead_letters_edit(struct dead_letters *dead, struct dead_edit *edit,
                                       struct error *err);

/* dead_erase_start. */
struct dead_erase *dead_letters_erase(struct dead_letters *dead, const struct erase_order *order);

/* dead_trim_purge. */
void dead_letters_purge(struct dead_letters *dead, struct purges *purges, int64_t caught_up_ms);

#endif
