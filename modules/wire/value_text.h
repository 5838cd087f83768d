/* Finds a text in a record's value. People copy it from a screen that lays JSON out anew, so the
 * white space between JSON's tokens does not count. Within its strings it does. */
#ifndef WIRE_VALUE_TEXT_H
#define WIRE_VALUE_TEXT_H

#include "base/slice.h"

/* An absent text is in every value. */
bool value_has_text(struct slice value, struct slice text);

/* A quick test of any bytes that hold the value, such as its wrapper. False is certain. */
bool value_may_have_text(struct slice bytes, struct slice text);

#endif
