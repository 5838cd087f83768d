/* The faults. Each strikes, lasts a while, and undoes what an operator would undo. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "world.h"

enum fault_tag {
    GENTLE = 1 << 0, /* It must cause no repeat. */
    /* Each of these has that part of one host to itself. */
    PROCESS = 1 << 1,
    DISK = 1 << 2,
    NETWORK = 1 << 3,
    CLOCK = 1 << 4,
    ONE_HOST = PROCESS | DISK | NETWORK | CLOCK,
    ALL_PROCESSES = 1 << 5,
    HINDERS = 1 << 6, /* It can keep its host, or else every host, from reading. */
    STORE = 1 << 7,   /* It gives up the copy in a store. */
    LOG = 1 << 8,     /* It gives up Kafka's copy. With STORE, that would lose records. */
    BROKER = 1 << 9,
    TARGET = 1 << 10,
    TRANSACTION = 1 << 11,
    RIGHTS = 1 << 12,
};

/* What a step returns, other than the milliseconds until the next. */
enum { FAULT_OVER = -1, FAULT_AGAIN = -2, FAULT_MISSED = -3 };

struct fault {
    const struct fault_kind *kind;
    struct host *host;
    int step; /* From 0. FAULT_AGAIN repeats one. */
    int choice;
    int64_t began_us;
};

struct fault_kind {
    const char *name;
    int64_t (*step)(struct fault *fault);
    int weight;
    unsigned tags, avoids; /* Faults overlap unless one avoids a tag of the other. */
    /* For those that end a process: how, and what happens until it starts again. */
    void (*end)(struct host *host);
    void (*meanwhile)(struct host *host);
};

/* Each ends in an entry without a name. */
extern const struct fault_kind host_faults[], kafka_faults[];

/* Strikes until that time. */
void faults_begin(int64_t until_us);
bool faults_are_over(void);

#endif
