/* The records that every contestant gets. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tool.h"

/* Larger than any batch or compressor's window, so that no codec finds a repeat. */
enum { NOISE_BYTES = 16 << 20 };

static const char *noise(int64_t number, size_t size)
{
    static guint32 words[(NOISE_BYTES + VALUE_MAX) / sizeof(guint32)];
    static bool is_filled;
    if (!is_filled) {
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
            words[i] = g_rand_int(random);
        is_filled = true;
    }
    return (const char *)words + (size_t)number * size % NOISE_BYTES;
}

void sample_value(char *value, size_t size, struct stamp stamp)
{
    const int64_t head[] = { GINT64_TO_LE(stamp.number), GINT64_TO_LE(stamp.due_ms) };
    memcpy(mempcpy(value, head, sizeof head), noise(stamp.number, size), size - sizeof head);
}

size_t sample_key(char key[KEY_MAX], int64_t number)
{
    return (size_t)snprintf(key, KEY_MAX, "%" PRId64, number);
}

bool sample_read(const rd_kafka_message_t *message, size_t size, struct stamp *stamp)
{
    int64_t head[2];
    if (message->len != size)
        return false;
    memcpy(head, message->payload, sizeof head);
    *stamp = (struct stamp){ GINT64_FROM_LE(head[0]), GINT64_FROM_LE(head[1]) };

    char key[KEY_MAX];
    return message->key_len == sample_key(key, stamp->number) &&
           memcmp(message->key, key, message->key_len) == 0 &&
           memcmp((char *)message->payload + sizeof head, noise(stamp->number, size),
                  size - sizeof head) == 0;
}
