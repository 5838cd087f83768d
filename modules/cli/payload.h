/* A record's value on the screen: as indented JSON, as text, or as a hex dump. */
#ifndef CLI_PAYLOAD_H
#define CLI_PAYLOAD_H

#include "base/slice.h"

enum payload_form { PAYLOAD_JSON, PAYLOAD_TEXT, PAYLOAD_HEX };

/* The first form that suits the bytes. */
enum payload_form payload_form_of(struct slice bytes);

/* PAYLOAD_JSON is for bytes that it suits; the other forms take any. */
void payload_print(struct slice bytes, enum payload_form form);

#endif
