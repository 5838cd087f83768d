/* What one history is made of: chance, memory, time and machines. */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/slice.h"

enum { HOSTS_MAX = 3, BROKERS = 3, SESSION_MS = 6000 };

#define MS(ms) ((int64_t)(ms)*1000) /* The world counts in microseconds. */

/* A machine, and the retryd process on it if there is one. */
struct host {
    int index;
    char name[8];
    int64_t boot_us;       /* What its steady clock is ahead by. */
    int64_t clock_step_ms; /* What its wall clock is wrong by. */
    int64_t frozen_until_us;
    bool is_slow; /* Each slice of long work takes very long. */
    enum link { LINK_UP, LINK_DEAF, LINK_CUT } links[BROKERS];
    int64_t deaf_since_us;
    int64_t hindered_until_us; /* A fault may keep it from learning of decisions until then. */

    struct engine *engine; /* NULL while no process runs. */
    int64_t started_us;
    int fuse;        /* If positive, the process dies at that many more effects. */
    bool is_dead;    /* Killed: what is left of its turn has no effect. */
    bool has_broken; /* It has called loop_break. */
    void (*after_turn)(struct host *host);
};

struct world {
    int64_t now_us;
    int64_t tick_us;    /* What a look at the steady clock takes. */
    int64_t latency_ms; /* The most that the network takes, one way. */
    bool is_gentle;     /* It has only faults that must cause no repeat. */
    bool has_small_stores;
    bool has_rate; /* For the target that names.h calls NARROW. */
    int host_count;
    struct host hosts[HOSTS_MAX];
    struct host *host; /* Whose code is running; NULL for the world's own. */
};

extern struct world world;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH(host)                                                                                 \
    for (struct host *host = world.hosts; host < world.hosts + world.host_count; host++)
/* NOLINTEND(bugprone-macro-parentheses) */

void world_begin(uint64_t seed);

/* Frees all that was kept. */
void world_end(void);

/* Zeroed memory, and copies, that last until the history ends. */
void *keep(size_t size);
struct slice keep_slice(struct slice slice);
const char *keep_text(const char *format, ...) G_GNUC_PRINTF(1, 2);
GPtrArray *keep_list(void);

uint64_t chance(void);
int64_t between(int64_t least, int64_t most);
bool one_in(int64_t count);
int64_t latency_us(void);

/* The true time, which is also the brokers'. */
int64_t wall_ms(void);

/* Call it before each thing that the running process does to a disk or to Kafka. Returns false if
 * it has died, so that the thing must not happen. */
bool takes_effect(void);

#endif
