/* The records that wait. Those that arrive together for one queue, and are due at the same time,
 * are stored as one block, which never changes.
 *
 * The store is a copy of what Kafka has, in order of due time. It keeps no position: reading goes
 * on at the first offset that is neither done nor in a block. Failures show at db_check. */
#ifndef STORE_BLOCKS_H
#define STORE_BLOCKS_H

#include "store/db.h"

enum { BLOCK_RECORDS_MAX = 64, BLOCK_BYTES = 128 << 10 };

/* Orders the blocks of a queue for release. */
struct block_key {
    int64_t queue_id, due_ms;
    int64_t offset; /* Its lowest. */
    int64_t id;
};

/* Comes before all blocks from this time and offset on. */
static inline struct block_key block_key_before(int64_t queue_id, int64_t due_ms, int64_t offset)
{
    return (struct block_key){ queue_id, due_ms, offset, 0 };
}

struct block_record {
    int64_t offset, timestamp_ms;
    struct slice wrapper; /* Only its size, until blocks_load. */
};

struct block {
    struct block_key key;
    size_t count;
    int64_t size_bytes;
    uint32_t crc32;
    struct block_record records[BLOCK_RECORDS_MAX];
    struct sqlite3_stmt *loaded;
};

/* Gathers records, and writes them as blocks within the open transaction. */
struct block_writer *block_writer_new(struct db *db);
void block_writer_free(struct block_writer *writer);

/* Copies the wrapper. May flush. */
void block_writer_add(struct block_writer *writer, int64_t queue_id, int64_t due_ms,
                      const struct block_record *record);
void block_writer_flush(struct block_writer *writer);

/* Reads the next block of the same queue. Returns false if there is none. */
bool blocks_next(struct db *db, struct block_key after, struct block *block);

/* Points the records at their wrappers, until blocks_unload. One block can be loaded at a time.
 * Returns false if the store fails. */
bool blocks_load(struct db *db, struct block *block);
void blocks_unload(struct block *block);

void blocks_remove(struct db *db, struct block_key key);

/* Counts records that are due from *from_ms up to, but not at, until_ms. It stops after some
 * thousands of blocks, and moves *from_ms past what it has counted. */
int64_t blocks_count(struct db *db, int64_t queue_id, int64_t *from_ms, int64_t until_ms);

#endif
