/* Keeps the demo from growing: nobody may be there to resolve its dead letters. */
#ifndef DEMO_CLEANER_H
#define DEMO_CLEANER_H

#include "node/node.h"

enum { CLEANER_DEAD_LETTERS_MAX = 5000 };

/* Past the limit, discards the older half with an ordinary job. */
void cleaner_run(struct node *node);

#endif
