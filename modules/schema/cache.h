/* The schemas that people have asked about lately, and the fetching of those that are not here.
 * Nothing waits: a caller that hears SCHEMA_COMING asks again after SCHEMA_POLL_MS. */
#ifndef SCHEMA_CACHE_H
#define SCHEMA_CACHE_H

#include "config/config.h"
#include "schema/schema.h"

enum { SCHEMA_POLL_MS = 5 };

struct schemas;

/* From the best to the worst, for a caller that needs several. */
enum schema_state {
    SCHEMA_READY,
    SCHEMA_NONE,   /* The registry has no such schema, or none that can be used. */
    SCHEMA_AWAY,   /* It has not answered in time, or has refused. Nobody can tell. */
    SCHEMA_COMING, /* It is being asked. */
};

/* Valid until the next call, and within this turn of the loop. */
struct schema_lookup {
    enum schema_state state;
    const char *problem;         /* Unless it is ready. */
    const struct schema *schema; /* If it is. */
    const json_t *uses;          /* An array of {subject, version}; or NULL. */
};

/* Returns NULL without [schema_registry] url. Borrows the configuration. */
struct schemas *schemas_new(const struct config *config);

/* These accept NULL. */
void schemas_free(struct schemas *schemas);
struct schema_lookup schemas_find(struct schemas *schemas, const struct frame *frame);

#endif
