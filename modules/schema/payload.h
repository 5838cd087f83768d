/* A record's key and value, read by their schemas. `schemas` may be NULL. */
#ifndef SCHEMA_PAYLOAD_H
#define SCHEMA_PAYLOAD_H

#include "schema/cache.h"
#include "wire/wrapper.h"

/* Sets *decoded to the API's Decoded, or to NULL if there is no registry or the part names no
 * schema. Returns false, having set NULL, while the schema is coming. */
bool payload_describe(struct schemas *schemas, const struct record *record, enum part part,
                      json_t **decoded);

enum payload_match { PAYLOAD_LACKS, PAYLOAD_HAS, PAYLOAD_UNKNOWN, PAYLOAD_COMING };

/* Whether the value's bytes have the text, or the JSON that the key or the value shows as. Sets err
 * for the last two. */
enum payload_match payload_search(struct schemas *schemas, const struct record *record,
                                  struct slice text, struct error *err);

enum payload_edit { PAYLOAD_EDITED, PAYLOAD_REFUSED, PAYLOAD_AWAY, PAYLOAD_WAITS };

/* edit_set and edit_check_size, for the version of a dead letter that a replay would send now.
 * Where the key or the value has a schema, in that version or else in the `original`, text is taken
 * as JSON and encoded, and other bytes must fit their schema. With no `original`, all bytes are
 * taken as they are. Sets err unless it is edited. */
enum payload_edit payload_edit(struct schemas *schemas, struct wrapper *wrapper,
                               const struct record *original, json_t *changes,
                               const struct config *config, struct error *err);

#endif
