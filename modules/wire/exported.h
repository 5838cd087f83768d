/* A line of an export, as someone may have changed it.
 *
 * Its `wrapper` says what was exported, so what differs from that is what they ask for. A line that
 * they have left alone asks for nothing, whatever has happened to its dead letter since. */
#ifndef WIRE_EXPORTED_H
#define WIRE_EXPORTED_H

#include "base/json.h"
#include "wire/wrapper.h"

struct exported {
    char *ref;
    char *restored_ref; /* An ordered one has this once it is restored without order; or NULL. */
    GString *bytes;     /* Its wrapper; NULL if the line has only a ref. */
    int64_t died_ms;    /* 0 if it does not say. */
    int64_t seen_ms;    /* The at_ms of its edit; 0 for none; -1 if it does not say. */
    bool drops_edit;    /* It had an edit, and that has been set to null. */
    json_t *line;
};

/* Borrows the line. Clear it also on failure. */
MUST_CHECK int exported_read(struct exported *exported, json_t *line, struct error *err);
void exported_clear(struct exported *exported);

/* The changes, for edit_set, that make `current` what the line asks for: none if it is that
 * already. `original` is the dead letter without its edit. Returns NULL with err set. */
json_t *exported_changes(const struct exported *exported, const struct wrapper *original,
                         const struct wrapper *current, struct error *err);

#endif
