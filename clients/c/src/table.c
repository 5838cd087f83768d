#include "table.h"

#include <string.h>

#define PREFIX "retryd1:"
#define LOW_48_BITS ((UINT64_C(1) << 48) - 1)

enum { HASH_DIGITS = 8, OFFSET_DIGITS = 9, DISTANCE_DIGITS = 6, DIGIT_BITS = 6 };

uint64_t retryd_key_hash(struct retryd_bytes key)
{
    uint64_t fnv = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < key.size; i++)
        fnv = (fnv ^ ((const uint8_t *)key.data)[i]) * UINT64_C(0x100000001b3);
    return (fnv ^ fnv >> 48) & LOW_48_BITS;
}

size_t retryd_table_capacity(size_t room)
{
    return (room - RETRYD_TABLE_HEAD_SIZE) / RETRYD_TABLE_KEY_SIZE;
}

bool retryd_table_is_jump(const struct retryd_table *table, int64_t offset, int64_t log_start)
{
    bool is_jump = !table->is_set || offset < table->next || log_start > table->next;
    for (size_t i = 0; i < table->count; i++)
        is_jump |= offset + 1 - table->keys[i].done >= INT64_C(1) << DISTANCE_DIGITS * DIGIT_BITS;
    return is_jump;
}

void retryd_table_start(struct retryd_table *table, uint64_t random, int64_t next)
{
    *table = (struct retryd_table){ .is_set = true, .epoch = random & LOW_48_BITS, .next = next };
}

/* Where hash stands, or would. */
static size_t place_of(const struct retryd_table *table, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->keys[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct retryd_blocked_key *retryd_table_find(struct retryd_table *table, uint64_t hash)
{
    size_t place = place_of(table, hash);
    return place < table->count && table->keys[place].hash == hash ? &table->keys[place] : NULL;
}

void retryd_table_block(struct retryd_table *table, uint64_t hash, int64_t offset)
{
    size_t place = place_of(table, hash);
    struct retryd_blocked_key *key = &table->keys[place];
    memmove(key + 1, key, (table->count++ - place) * sizeof *key);
    *key = (struct retryd_blocked_key){ hash, offset - 1, offset };
}

void retryd_table_finish(struct retryd_table *table, uint64_t hash, int64_t offset)
{
    struct retryd_blocked_key *key = retryd_table_find(table, hash);
    if (key && offset < key->tail)
        key->done = offset;
    else if (key)
        memmove(key, key + 1, (--table->count - (size_t)(key - table->keys)) * sizeof *key);
}

int64_t retryd_table_done(struct retryd_table *table, uint64_t hash)
{
    const struct retryd_blocked_key *key = retryd_table_find(table, hash);
    return key ? key->done : table->next - 1;
}

static char *put_number(char *at, uint64_t number, int digits)
{
    while (digits-- > 0)
        *at++ = RETRYD_BASE64_DIGITS[number >> digits * DIGIT_BITS & 63];
    return at;
}

size_t retryd_table_write(const struct retryd_table *table, int64_t own, char text[RETRYD_ROOM_MAX])
{
    char *at = stpcpy(text, PREFIX);
    at = put_number(at, table->epoch, HASH_DIGITS);
    at = put_number(at, (uint64_t)table->next, OFFSET_DIGITS);
    at = put_number(at, (uint64_t)(own + 1), OFFSET_DIGITS);
    for (const struct retryd_blocked_key *key = table->keys; key < table->keys + table->count;
         key++) {
        at = put_number(at, key->hash, HASH_DIGITS);
        at = put_number(at, (uint64_t)(table->next - key->done), DISTANCE_DIGITS);
        at = put_number(at, (uint64_t)(table->next - key->tail), DISTANCE_DIGITS);
    }
    *at++ = '.';
    return (size_t)(at - text);
}

static int64_t take_number(const char **at, int digits, bool *is_valid)
{
    int64_t number = 0;
    while (digits-- > 0) {
        int digit = retryd_base64_digit(*(*at)++);
        *is_valid &= digit >= 0;
        number = number << DIGIT_BITS | (digit & 63);
    }
    return number;
}

void retryd_table_read(struct retryd_table *table, int64_t *own, struct retryd_bytes text,
                       int64_t offset)
{
    const size_t head_size = RETRYD_TABLE_HEAD_SIZE - sizeof ".";
    const char *at = text.data;
    while (text.size > 0 && (at[text.size - 1] == '.' || at[text.size - 1] == '\0'))
        text.size--;
    *table = (struct retryd_table){ 0 };
    if (text.size < head_size || text.size > RETRYD_ROOM_MAX ||
        (text.size - head_size) % RETRYD_TABLE_KEY_SIZE != 0 ||
        memcmp(at, PREFIX, strlen(PREFIX)) != 0)
        return;

    bool is_valid = true;
    at += strlen(PREFIX);
    table->epoch = (uint64_t)take_number(&at, HASH_DIGITS, &is_valid);
    table->next = take_number(&at, OFFSET_DIGITS, &is_valid);
    *own = take_number(&at, OFFSET_DIGITS, &is_valid) - 1;
    size_t count = (text.size - head_size) / RETRYD_TABLE_KEY_SIZE;
    for (struct retryd_blocked_key *key = table->keys; key < table->keys + count; key++) {
        key->hash = (uint64_t)take_number(&at, HASH_DIGITS, &is_valid);
        key->done = table->next - take_number(&at, DISTANCE_DIGITS, &is_valid);
        key->tail = table->next - take_number(&at, DISTANCE_DIGITS, &is_valid);
        is_valid &= key == table->keys || key[-1].hash < key->hash;
    }
    table->is_set = is_valid && table->next == offset;
    table->count = table->is_set ? count : 0;
}
