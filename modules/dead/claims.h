/* Lets one action at a time, on any instance, have a dead letter. So it has one fate, and a replay
 * sends one version.
 *
 * An action writes a claim to the state topic, and acts once it has read that back. Of the claims
 * that stand and name a dead letter, the first on the topic has it. Each has a key of its own, so
 * compaction cannot change which that is. */
#ifndef DEAD_CLAIMS_H
#define DEAD_CLAIMS_H

#include "cluster/decisions.h"

/* What a job or an edit wants for longer is taken to be left by an instance that has gone. */
enum { CLAIM_ABANDONED_MS = 5000 };

struct claims {
    struct instance *instance;
    GHashTable *names; /* That actions of this instance have or want. */
    GHashTable *own;   /* The names of this instance's claims, until their ends are read back. */

    /* What the store has, read when it is needed. */
    json_t *standing;    /* The claims, by name; NULL if they may have changed. */
    GHashTable *holders; /* From a dead letter to the name of its first claim. */
};

void claims_init(struct claims *claims, struct instance *instance);
void claims_clear(struct claims *claims);

/* A claim has been read, or its end. */
void claims_note_change(struct claims *claims);

/* Reserves a dead letter within this instance. Returns false if another action has it, as far as is
 * known here. For these a failure of the store shows at db_check, and counts as no. */
bool claims_take(struct claims *claims, const char *name);
void claims_drop(struct claims *claims, const char *name);

/* Whether this claim stands, and is the first for the dead letter. */
bool claims_give(struct claims *claims, const char *claim, const char *name);

/* Those that stand, as an object by name. It is borrowed until the loop goes on, and can be NULL.
 */
json_t *claims_standing(struct claims *claims);

/* Claims an array of names, which it takes over, for a job or with 0 for none. Returns the claim's
 * name, which is valid until its end. */
const char *claims_make(struct claims *claims, json_t *names, int64_t job, const char *by,
                        decisions_callback *callback, void *context);

/* Takes over one that has been abandoned. Returns its name as above. */
const char *claims_adopt(struct claims *claims, const char *claim);

/* The job that a claim is for, or 0; and whether a claim for one stands that is not this
 * instance's. */
int64_t claims_job_of(const json_t *value);
bool claims_has_foreign(struct claims *claims, int64_t job);

/* Whether it is nobody's any more. */
bool claims_is_abandoned(const struct claims *claims, const char *claim, const json_t *value);

/* Both end this instance's part in a claim. The first lifts it, and calls back unless that is NULL.
 * The second leaves it standing, to be adopted. */
void claims_end(struct claims *claims, const char *claim, decisions_callback *callback,
                void *context);
void claims_abandon(struct claims *claims, const char *claim);

#endif
