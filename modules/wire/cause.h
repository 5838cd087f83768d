/* Groups dead letters that died of the same thing. */
#ifndef WIRE_CAUSE_H
#define WIRE_CAUSE_H

#include "wire/wrapper.h"

enum { CAUSE_PATTERN_MAX = 300 };

/* If a Java stack trace has a "Caused by", sets `root` to the type and first line of the last. */
bool cause_find_root(struct slice trace, struct failure *root);

/* Replaces the contents of `out` with the first line of an error message, or of its root cause.
 * Every number and id in it reads as "#", but not a code or the name of a class or a field. */
void cause_pattern(struct slice message, GString *out);

/* Names the cause of a dead letter, the same on every instance: positive, from its topic, group,
 * reason, last error type and `pattern`, which this fills in. */
int64_t cause_of(const struct wrapper *wrapper, GString *pattern);

#endif
