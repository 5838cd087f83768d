/* Shares a rate out among instances. */
#ifndef RULES_FAIR_SHARE_H
#define RULES_FAIR_SHARE_H

#include <stddef.h>

/* What an instance wants that has more due than it may send. */
#define WANTS_ALL (-1.0)

/* The most that one instance may send, given what the others want. One that wants less than an even
 * part gets that, and the rest is split evenly. Reorders `wants`. */
double fair_share(double rate, double *wants, size_t count);

#endif
