/* A source partition's blocked keys, and their text in its commit. clients/README.md has the
 * rules. No I/O. */
#ifndef RETRYD_TABLE_H
#define RETRYD_TABLE_H

#include "text.h"

enum {
    RETRYD_ROOM_MAX = 4096,
    RETRYD_ROOM_MIN = 128,
    RETRYD_TABLE_HEAD_SIZE = 36, /* With the full stop and a NUL. */
    RETRYD_TABLE_KEY_SIZE = 20,
    RETRYD_TABLE_KEYS_MAX = (RETRYD_ROOM_MAX - RETRYD_TABLE_HEAD_SIZE) / RETRYD_TABLE_KEY_SIZE,
};

struct retryd_blocked_key {
    uint64_t hash;
    int64_t done; /* All up to here is finished. */
    int64_t tail; /* The last record handed to retryd. */
};

/* All zero is no table. */
struct retryd_table {
    bool is_set;
    uint64_t epoch;
    int64_t next; /* The offset after the last record read. */
    size_t count;
    struct retryd_blocked_key keys[RETRYD_TABLE_KEYS_MAX]; /* By rising hash. */
};

uint64_t retryd_key_hash(struct retryd_bytes key);

/* How many keys fit so many bytes of a commit's metadata. */
size_t retryd_table_capacity(size_t room);

/* Whether a source record at offset needs a new table. log_start is -1 if it is not known. */
bool retryd_table_is_jump(const struct retryd_table *table, int64_t offset, int64_t log_start);

/* Empties table. Its epoch is the low 48 bits of random. */
void retryd_table_start(struct retryd_table *table, uint64_t random, int64_t next);

/* NULL for a free key. */
struct retryd_blocked_key *retryd_table_find(struct retryd_table *table, uint64_t hash);

/* For a free key, in a table that is not full. */
void retryd_table_block(struct retryd_table *table, uint64_t hash, int64_t offset);

/* Frees the key if offset is its tail. Accepts a free key. */
void retryd_table_finish(struct retryd_table *table, uint64_t hash, int64_t offset);

int64_t retryd_table_done(struct retryd_table *table, uint64_t hash);

/* own is the position on the own partition, or -1. Writes no NUL, and returns the size. */
size_t retryd_table_write(const struct retryd_table *table, int64_t own,
                          char text[RETRYD_ROOM_MAX]);

/* Reads the metadata of a commit at offset. Whatever is no table gives none. */
void retryd_table_read(struct retryd_table *table, int64_t *own, struct retryd_bytes text,
                       int64_t offset);

#endif
