#include "store_changes.h"

#include "store/blocks.h"
#include "store/dead.h"
#include "store/decision_rows.h"
#include "store/queues.h"
#include "store/read_positions.h"
#include "wire/outgoing.h"

static const char payload[1 << 20] = "payload";

enum { LINEAGE = 7 };

static const struct route_name orders = { { "orders", 6 }, { "group", 5 }, { "orders", 6 } };
static const struct route_name payments = { { "payments", 8 }, { "group", 5 }, { "own", 3 } };

/* Four records are due at a time. */
static void put_blocks(struct db *db, const struct route_name *route, int count, size_t size)
{
    struct block_writer *writer = block_writer_new(db);
    db_begin(db);
    queues_put(db, LINEAGE, route);
    for (int i = 0; i < count; i++)
        block_writer_add(writer, queues_id(LINEAGE, route), 1000 + i / 4,
                         &(struct block_record){ i, 900, { payload, size } });
    block_writer_flush(writer);
    block_writer_free(writer);
}

static bool first_block(struct db *db, const struct route_name *route, struct block *block)
{
    return blocks_next(db, block_key_before(queues_id(LINEAGE, route), 0, 0), block);
}

static int take_partition(struct db *db, struct error *err)
{
    struct account account;
    account_init(&account, "retry", 0, LINEAGE);
    queues_put_log(db, &account, 8);
    return db_check(db, err);
}

static int store_batch(struct db *db, struct error *err)
{
    put_blocks(db, &orders, 40, 1000);
    put_blocks(db, &payments, 1, 40000);
    return db_commit(db, err);
}

static int remove_released(struct db *db, struct error *err)
{
    struct block block;
    for (int i = 0; i < 6 && first_block(db, i > 0 ? &orders : &payments, &block); i++)
        blocks_remove(db, block.key);
    return db_commit(db, err);
}

static int release_early(struct db *db, struct error *err)
{
    struct block_writer *writer = block_writer_new(db);
    struct block block;
    db_begin(db);
    if (first_block(db, &orders, &block) && blocks_load(db, &block)) {
        for (size_t i = 0; i < block.count; i++)
            block_writer_add(writer, block.key.queue_id, i == 2 ? 1 : block.key.due_ms,
                             &block.records[i]);
        blocks_unload(&block);
        blocks_remove(db, block.key);
    }
    block_writer_flush(writer);
    block_writer_free(writer);
    return db_commit(db, err);
}

static int forget_queue(struct db *db, struct error *err)
{
    queues_remove(db, queues_id(LINEAGE, &payments));
    return db_check(db, err);
}

static int index_dead_letters(struct db *db, struct error *err)
{
    const struct record record = { slice_of("orders"), 0, 1, 2, slice_of("key") };
    struct wrapper wrapper;
    wrapper_init_malformed(&wrapper, &record, "unreadable", 3);
    db_begin(db);
    dead_add(db, "0/0/first", &wrapper, (struct slice){ payload, 100 },
             &(struct record_location){ "dlq", 0, 0, 4 }, 0);
    dead_add(db, "0/0/second", &wrapper, (struct slice){ payload, 20000 },
             &(struct record_location){ "dlq", 0, 1, 4 }, 0);
    read_positions_put(db, "dlq", 0, (struct read_position){ 2, NO_WITNESS });
    wrapper_clear(&wrapper);
    return db_commit(db, err);
}

static int resolve_dead_letter(struct db *db, struct error *err)
{
    db_begin(db);
    decision_rows_put(db, &(struct decision_row){ DECISION_RESOLVED, "0/0/first", 5, 5 },
                      slice_of("{}"), &(struct record_location){ "dlq", 0, 0 });
    dead_resolve(db, "0/0/first", 5);
    read_positions_put(db, "state", 0, (struct read_position){ 1, NO_WITNESS });
    return db_commit(db, err);
}

static int forget_decision(struct db *db, struct error *err)
{
    db_begin(db);
    decision_rows_remove(db, DECISION_RESOLVED, "0/0/first");
    dead_detach(db, 0);
    read_positions_put(db, "state", 0, (struct read_position){ 2, NO_WITNESS });
    return db_commit(db, err);
}

static int set_counter(struct db *db, struct error *err)
{
    db_set_counter(db, "counter", 5);
    return db_check(db, err);
}

static int forget_index(struct db *db, struct error *err)
{
    db_begin(db);
    dead_forget_all(db);
    decision_rows_forget_all(db);
    return db_commit(db, err);
}

/* Larger than the cache and than the log's limit, so that writes fail in the middle of a statement
 * and in a checkpoint too. */
static int store_large_batch(struct db *db, struct error *err)
{
    put_blocks(db, &orders, 9, sizeof payload);
    return db_commit(db, err);
}

static int drop_rows(struct db *db, struct error *err)
{
    struct block block;
    while (first_block(db, &orders, &block))
        blocks_remove(db, block.key);
    queues_remove(db, queues_id(LINEAGE, &orders));
    return db_commit(db, err);
}

static int forget_partition(struct db *db, struct error *err)
{
    queues_remove_log(db, LINEAGE);
    return db_check(db, err);
}

const struct store_change store_changes[] = {
    { "take a partition", take_partition, 1 },
    { "store a batch", store_batch, 1 },
    { "remove what was released", remove_released, 1 },
    { "release early", release_early, 1 },
    { "forget a queue", forget_queue, 1 },
    { "index dead letters", index_dead_letters, 1 },
    { "resolve a dead letter", resolve_dead_letter, 1 },
    { "forget a decision", forget_decision, 1 },
    { "set a counter", set_counter, 1 },
    { "forget the index", forget_index, 1 },
    { "drop the rows", drop_rows, 1 },
    { "forget a partition", forget_partition, 1 },
    { "take the partition again", take_partition, 1 },
    { "store a large batch", store_large_batch, 401 },
    { NULL },
};
