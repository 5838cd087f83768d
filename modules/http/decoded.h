/* Adds what the schema registry makes of keys and values to what the API shows. */
#ifndef HTTP_DECODED_H
#define HTTP_DECODED_H

#include "http/request.h"

/* Answers once any `original` and `edit` in the answer have `decoded`. Takes over the JSON. */
void decoded_reply(struct request *request, json_t *record);

/* The next two return false while a schema is coming: call them again after request_rest. */

/* Puts the JSON in place of the bytes that a replay would send, so that an import can take it. */
bool decoded_substitute(const struct request *request, json_t *record);

/* Sets `decoded_key` in a list's item. */
bool decoded_add_key(const struct request *request, json_t *item, struct slice wrapper_bytes);

#endif
