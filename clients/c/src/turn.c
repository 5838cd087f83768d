#include "turn.h"

enum { CHASE_EVERY_MS = 1000, CHASE_WAIT_MS = 500 };

static enum retryd_turn follow(retryd_record *record, int64_t after)
{
    record->order.is_follower = true;
    record->order.after = after;
    return RETRYD_FOLLOW;
}

static enum retryd_turn call_unless_skipped(const retryd_record *record)
{
    return retryd_record_should_skip(record) ? RETRYD_PASS : RETRYD_CALL;
}

static bool takes_a_place(const struct retryd_table *table, const retryd_record *record)
{
    return table && record->fresh.original.key.data && !retryd_record_should_skip(record);
}

static void give_place(const struct retryd_table *table, retryd_record *record)
{
    const struct retryd_original *original = &record->fresh.original;
    record->order = (struct retryd_order){ .is_set = true,
                                           .key_hash = retryd_key_hash(original->key),
                                           .epoch = table->epoch,
                                           .partition = (int32_t)original->partition,
                                           .offset = original->offset };
}

enum retryd_turn retryd_turn_of_source(struct retryd_table *table, size_t room,
                                       retryd_record *record)
{
    if (!takes_a_place(table, record) || table->count == 0)
        return call_unless_skipped(record);
    give_place(table, record);
    const struct retryd_blocked_key *key = retryd_table_find(table, record->order.key_hash);
    if (key)
        return follow(record, key->tail);
    return table->count < retryd_table_capacity(room) ? RETRYD_CALL : RETRYD_WAIT;
}

bool retryd_turn_waits_for_key(struct retryd_chase *chase, struct retryd_table *table,
                               retryd_record *record, int64_t now_ms)
{
    struct retryd_order *order = &record->order;
    if (now_ms - chase->since_ms >= CHASE_EVERY_MS)
        *chase = (struct retryd_chase){ order->key_hash, order->offset, now_ms };
    bool waits = now_ms - chase->since_ms < CHASE_WAIT_MS && order->key_hash == chase->hash &&
                 retryd_table_done(table, chase->hash) >= chase->offset;
    order->is_follower = !waits;
    return waits;
}

void retryd_turn_end_source(struct retryd_table *table, retryd_record *record, int64_t now_ms)
{
    if (!table)
        return;
    int64_t offset = record->fresh.original.offset;
    table->next = offset + 1;
    if (record->order.is_follower) {
        retryd_table_find(table, record->order.key_hash)->tail = offset;
    } else if (!retryd_record_is_finished(record, now_ms) && takes_a_place(table, record)) {
        give_place(table, record);
        retryd_table_block(table, record->order.key_hash, offset);
    }
}

bool retryd_turn_is_stray(const struct retryd_table *table, const retryd_record *record)
{
    return record->order.is_set &&
           (!table || !table->is_set || table->epoch != record->order.epoch);
}

static bool is_in_table(const struct retryd_table *table, const retryd_record *record)
{
    return record->order.is_set && !retryd_turn_is_stray(table, record);
}

enum retryd_turn retryd_turn_of_own(struct retryd_table *table, retryd_record *record)
{
    if (!is_in_table(table, record))
        return call_unless_skipped(record);
    const struct retryd_order *order = &record->known->order;
    int64_t done = retryd_table_done(table, order->key_hash);
    if (order->offset >= table->next)
        return follow(record, order->offset);
    if (order->offset <= done)
        return RETRYD_PASS;
    if (order->is_follower && order->after > done)
        return follow(record, order->after);
    return call_unless_skipped(record);
}

void retryd_turn_end_own(struct retryd_table *table, retryd_record *record, enum retryd_turn turn,
                         int64_t now_ms)
{
    if (!is_in_table(table, record))
        return;
    const struct retryd_order *order = &record->order;
    if (turn != RETRYD_FOLLOW && order->offset > retryd_table_done(table, order->key_hash) &&
        retryd_record_is_finished(record, now_ms))
        retryd_table_finish(table, order->key_hash, order->offset);
    record->done = retryd_table_done(table, order->key_hash);
}
