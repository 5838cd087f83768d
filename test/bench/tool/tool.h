/* The benchmark's load generator, checker and bare limits. Each command prints one JSON object. */
#ifndef BENCH_TOOL_H
#define BENCH_TOOL_H

#include <glib.h>
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdint.h>

/* The flags. main.c explains each. */
struct work {
    char *brokers, *topic, *target, *form, *path;
    gint64 first, count, skip, size, partitions, rate, delay_ms, due_ms, delays;
    gboolean is_live;
};

void load(const struct work *work);
void check(const struct work *work);
void bare_consume(const struct work *work);
void bare_sqlite(const struct work *work);

/* A value starts with its stamp, little-endian. The rest is noise that its number picks. */
struct stamp {
    int64_t number;
    int64_t due_ms;
};

enum { VALUE_MAX = 65536, KEY_MAX = 24 };

void sample_value(char *value, size_t size, struct stamp stamp);
size_t sample_key(char key[KEY_MAX], int64_t number);

/* Whether the key and the value are those of the stamp that it reads. */
bool sample_read(const rd_kafka_message_t *message, size_t size, struct stamp *stamp);

/* With acks=all and, like retryd's, no idempotence. An undelivered record ends the program. */
rd_kafka_t *open_producer(const struct work *work);

/* Reads every partition of the topic from its beginning, and reports their ends. */
rd_kafka_t *open_consumer(const struct work *work);

/* The next record or end of a partition. An error or a long silence ends the program. */
rd_kafka_message_t *next_message(rd_kafka_t *consumer);

static inline double seconds_since(int64_t start_us)
{
    return (double)(g_get_monotonic_time() - start_us) / 1e6;
}

_Noreturn void die(const char *what, const char *why);

#endif
