/* One history, from its seed to its verdict. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "history.h"

/* Leaves the outcome in `history`. */
void run_history(uint64_t seed, bool is_told);

#endif
