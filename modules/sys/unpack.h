/* Bounds the memory that a consumer's compressed batches unpack to.
 *
 * librdkafka unpacks a whole fetch at once, has no limit on the result, and aborts if memory runs
 * out. One MiB of zstd can unpack to 30 GiB. So the program defines the functions of zstd, LZ4 and
 * zlib that librdkafka calls, and passes each call on with no more room than is left. A batch that
 * does not fit fails like a damaged one: librdkafka reports it and fetches it again.
 *
 * Snappy is built into librdkafka, and unpacks to at most 22 times its size. */
#ifndef SYS_UNPACK_H
#define SYS_UNPACK_H

#include <librdkafka/rdkafka.h>

#include "wire/record.h"

struct unpacker;

/* Lets a handle have an unpacker. Call it while the handle is being made. */
void unpack_intercept(rd_kafka_t *handle);

/* `limit_bytes` is for one batch. All that wait for the loop get a few MiB more. */
struct unpacker *unpacker_new(rd_kafka_t *handle, int64_t limit_bytes);
void unpacker_set_limit(struct unpacker *unpacker, int64_t limit_bytes);

/* Destroy its handle first. Accepts NULL. */
void unpacker_free(struct unpacker *unpacker);

/* The loop is through with these records, and has perhaps found no more. */
void unpacker_release(struct unpacker *unpacker, int64_t records, int64_t bytes, bool is_drained);

struct refused_batch {
    int64_t first_offset, last_offset, timestamp_ms;
    int64_t refused_ms;
    size_t packed_bytes;
    GBytes *bytes; /* As on the broker, if it is past the limit. NULL if it only has to wait. */
};

/* Whether librdkafka's error at this offset is a refusal. If so, the caller frees `bytes`. */
bool unpacker_take_refusal(struct unpacker *unpacker, int64_t offset, const char *error,
                           struct refused_batch *batch);

#endif
