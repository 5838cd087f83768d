/* What the demo runs on: a broker with its topics, a configuration and a temporary store. */
#ifndef DEMO_STAGE_H
#define DEMO_STAGE_H

#include "demo/state.h"

/* The command's flags; NULL where not given. */
struct stage_flags {
    char *listen, *token_file, *brokers, *prefix;
};

/* Sets the demo's broker, names and configuration. Borrows the flags for as long as it runs. */
MUST_CHECK int stage_configure(struct demo *demo, const struct stage_flags *flags,
                               struct error *err);

/* Runs the loop until a real broker has answered. */
MUST_CHECK int stage_create_topics(struct demo *demo, struct error *err);

MUST_CHECK int stage_make_store(struct demo *demo, struct error *err);

/* The service can go on with the files that it has open. Accepts a store that is gone. */
void stage_remove_store(struct demo *demo);

/* After the broker's clients are closed. */
void stage_clear(struct demo *demo);

#endif
