/* The retryd process of a host, with a service manager that does as cli/run.c and systemd would. */
#ifndef SIM_PROCESS_H
#define SIM_PROCESS_H

#include "world.h"

void processes_begin(void);

void process_start(struct host *host);

/* Both take a while: the process has gone once host->engine is NULL. A kill strikes between two
 * turns of the loop, or between two writes of one turn. */
void process_stop(struct host *host);
void process_kill(struct host *host);

/* At once, for the end of a history. */
void process_discard(struct host *host);

/* Runs a function as a turn of the process. Returns false if none runs, or it is frozen. */
bool process_call(struct host *host, void (*run)(void *context), void *context);

#endif
