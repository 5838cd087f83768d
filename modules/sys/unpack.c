#include "sys/unpack.h"

#include <dlfcn.h>
#include <zlib.h>

#include "io/loop.h"

enum {
    API_FETCH = 1,
    SPARE_BYTES = 4 << 20,
    RECORD_BYTES = 400, /* What librdkafka allocates for a record, besides its bytes. */
    SETTLE_MS = 200,    /* What was unpacked this long ago has reached the queue. */
    REFUSAL_LIFE_MS = 5000,
    GZIP_COUNTING_BYTES = 512,
};

/* Where the fields of Kafka's batch header stand. */
enum { AT_LENGTH = 8, AT_MAGIC = 16, AT_LAST_DELTA = 23, AT_TIMESTAMP = 35, AT_COUNT = 57 };
enum { LOG_OVERHEAD_BYTES = 12, HEADER_BYTES = 61 };

struct unpacker {
    rd_kafka_t *handle;
    int64_t limit_bytes;
    int64_t held_bytes;   /* Unpacked, and not yet released. */
    int64_t recent_bytes; /* Unpacked since settled_ms. */
    int64_t settled_ms;
    GArray *refusals; /* struct refused_batch, in the order of their errors. */
};

static GMutex lock; /* For the list and all that is in it. */
static GSList *unpackers;

/* What one of librdkafka's threads is unpacking. */
static _Thread_local struct {
    struct unpacker *unpacker; /* NULL unless its last response was a consumer's fetch. */
    const uint8_t *header;     /* NULL for the formats before Kafka 0.11. */
    size_t packed_bytes;
    int64_t records_bytes, charged_bytes;
    bool is_past_limit;
} batch;

static int64_t header_field(size_t at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | batch.header[at + i];
    return (int64_t)value;
}

/* `packed` lies in a fetch's response, behind its header. */
static void begin(const void *packed, size_t size)
{
    batch.header = (const uint8_t *)packed - HEADER_BYTES;
    if (header_field(AT_MAGIC, 1) != 2 ||
        header_field(AT_LENGTH, 4) != (int64_t)size + HEADER_BYTES - LOG_OVERHEAD_BYTES)
        batch.header = NULL;
    batch.packed_bytes = size;
    batch.records_bytes = batch.header ? header_field(AT_COUNT, 4) * RECORD_BYTES : 0;
    batch.charged_bytes = 0;
}

static void charge_locked(int64_t bytes)
{
    batch.charged_bytes += bytes;
    batch.unpacker->held_bytes = MAX(batch.unpacker->held_bytes + bytes, 0);
    batch.unpacker->recent_bytes = MAX(batch.unpacker->recent_bytes + bytes, 0);
}

/* Returns how much of `wanted` the batch may add. */
static size_t reserve(size_t wanted)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    charge_locked(batch.records_bytes);
    batch.records_bytes = 0;
    int64_t own_room = batch.unpacker->limit_bytes - batch.charged_bytes;
    int64_t shared_room = batch.unpacker->limit_bytes + SPARE_BYTES - batch.unpacker->held_bytes;
    batch.is_past_limit = own_room <= MAX(shared_room, 0);
    size_t granted = MIN(wanted, (size_t)MAX(MIN(own_room, shared_room), 0));
    charge_locked((int64_t)granted);
    return granted;
}

static void refund(size_t bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    charge_locked(-(int64_t)bytes);
}

static void refuse(void)
{
    refund((size_t)batch.charged_bytes);
    if (!batch.header)
        return;
    struct refused_batch refusal = {
        .first_offset = header_field(0, 8),
        .last_offset = header_field(0, 8) + header_field(AT_LAST_DELTA, 4),
        .timestamp_ms = header_field(AT_TIMESTAMP, 8),
        .refused_ms = clock_steady_ms(),
        .packed_bytes = batch.packed_bytes,
        .bytes = batch.is_past_limit ? g_bytes_new(batch.header, HEADER_BYTES + batch.packed_bytes)
                                     : NULL,
    };
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_array_append_val(batch.unpacker->refusals, refusal);
}

static bool exceeds_limit(uint64_t bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    return bytes > (uint64_t)batch.unpacker->limit_bytes;
}

/* The libraries' functions, under their own names. zstd and LZ4 return errors as small negative
 * numbers. */

unsigned long long ZSTD_getFrameContentSize(const void *packed, size_t size);
size_t ZSTD_decompress(void *out, size_t capacity, const void *packed, size_t size);
size_t LZ4F_getFrameInfo(void *context, void *info, const void *packed, size_t *size);
size_t LZ4F_decompress(void *context, void *out, size_t *out_size, const void *packed, size_t *size,
                       const void *options);

#define CODEC_ERROR SIZE_MAX
#define ZSTD_SIZE_UNKNOWN ULLONG_MAX

static struct {
    typeof(ZSTD_getFrameContentSize) *zstd_size;
    typeof(ZSTD_decompress) *zstd;
    typeof(LZ4F_getFrameInfo) *lz4_info;
    typeof(LZ4F_decompress) *lz4;
    typeof(inflate) *gzip;
} real;

__attribute__((constructor)) static void find_real_functions(void)
{
    real.zstd_size = dlsym(RTLD_NEXT, "ZSTD_getFrameContentSize");
    real.zstd = dlsym(RTLD_NEXT, "ZSTD_decompress");
    real.lz4_info = dlsym(RTLD_NEXT, "LZ4F_getFrameInfo");
    real.lz4 = dlsym(RTLD_NEXT, "LZ4F_decompress");
    real.gzip = dlsym(RTLD_NEXT, "inflate");
}

/* librdkafka would allocate whatever the frame claims. */
unsigned long long ZSTD_getFrameContentSize(const void *packed, size_t size)
{
    unsigned long long claimed = real.zstd_size(packed, size);
    return batch.unpacker && (ssize_t)claimed > 0 && exceeds_limit(claimed) ? ZSTD_SIZE_UNKNOWN
                                                                            : claimed;
}

/* librdkafka starts over with three times the capacity until it is enough. */
size_t ZSTD_decompress(void *out, size_t capacity, const void *packed, size_t size)
{
    if (!batch.unpacker)
        return real.zstd(out, capacity, packed, size);
    begin(packed, size);
    size_t granted = reserve(capacity), result = real.zstd(out, granted, packed, size);
    bool has_failed = (ssize_t)result < 0;
    if (has_failed && granted < capacity) {
        refuse();
        return CODEC_ERROR;
    }
    refund(has_failed ? (size_t)batch.charged_bytes : granted - result);
    return result;
}

size_t LZ4F_getFrameInfo(void *context, void *info, const void *packed, size_t *size)
{
    if (batch.unpacker)
        begin(packed, *size);
    return real.lz4_info(context, info, packed, size);
}

/* librdkafka goes on with a larger buffer until this returns 0. */
size_t LZ4F_decompress(void *context, void *out, size_t *out_size, const void *packed, size_t *size,
                       const void *options)
{
    if (!batch.unpacker)
        return real.lz4(context, out, out_size, packed, size, options);
    size_t wanted = *out_size, granted = *out_size = reserve(wanted);
    size_t result = real.lz4(context, out, out_size, packed, size, options);
    if (result != 0 && granted < wanted && *out_size == granted) {
        refuse();
        return CODEC_ERROR;
    }
    refund(granted - *out_size);
    return result;
}

/* librdkafka first counts the bytes through a small buffer, and then unpacks them in one call. */
int inflate(z_streamp stream, int flush) // NOLINT(readability-inconsistent-declaration-*)
{
    if (!batch.unpacker)
        return real.gzip(stream, flush);
    if (stream->total_in == 0)
        begin(stream->next_in, stream->avail_in);
    bool is_counting = stream->avail_out <= GZIP_COUNTING_BYTES;
    batch.is_past_limit = is_counting && exceeds_limit(stream->total_out);
    if (is_counting ? !batch.is_past_limit : reserve(stream->avail_out) == stream->avail_out)
        return real.gzip(stream, flush);
    refuse();
    return Z_MEM_ERROR;
}

static rd_kafka_resp_err_t on_response(rd_kafka_t *handle, int socket, const char *broker,
                                       int32_t broker_id, int16_t api, int16_t version, int32_t id,
                                       size_t size, int64_t took_us, rd_kafka_resp_err_t code,
                                       void *context)
{
    batch.unpacker = NULL;
    if (api != API_FETCH || code)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (const GSList *item = unpackers; item; item = item->next) {
        if (((struct unpacker *)item->data)->handle == handle)
            batch.unpacker = item->data;
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void unpack_intercept(rd_kafka_t *handle)
{
    rd_kafka_interceptor_add_on_response_received(handle, "unpack", on_response, NULL);
}

static void clear_refusal(void *refusal)
{
    g_bytes_unref(((struct refused_batch *)refusal)->bytes);
}

struct unpacker *unpacker_new(rd_kafka_t *handle, int64_t limit_bytes)
{
    struct unpacker *unpacker = g_new(struct unpacker, 1);
    *unpacker = (struct unpacker){
        .handle = handle,
        .limit_bytes = limit_bytes,
        .refusals = g_array_new(FALSE, FALSE, sizeof(struct refused_batch)),
    };
    g_array_set_clear_func(unpacker->refusals, clear_refusal);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    unpackers = g_slist_prepend(unpackers, unpacker);
    return unpacker;
}

void unpacker_set_limit(struct unpacker *unpacker, int64_t limit_bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    unpacker->limit_bytes = limit_bytes;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    unpackers = g_slist_remove(unpackers, unpacker);
    g_array_unref(unpacker->refusals);
    g_free(unpacker);
}

void unpacker_release(struct unpacker *unpacker, int64_t records, int64_t bytes, bool is_drained)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    unpacker->held_bytes = MAX(unpacker->held_bytes - bytes - records * RECORD_BYTES, 0);

    /* Some never come: a seek drops records and errors, and aborted records are left out. */
    if (is_drained && clock_steady_ms() - unpacker->settled_ms >= SETTLE_MS) {
        unpacker->held_bytes = MIN(unpacker->held_bytes, unpacker->recent_bytes);
        unpacker->recent_bytes = 0;
        unpacker->settled_ms = clock_steady_ms();
        GArray *refusals = unpacker->refusals;
        while (refusals->len > 0 && g_array_index(refusals, struct refused_batch, 0).refused_ms <
                                        unpacker->settled_ms - REFUSAL_LIFE_MS)
            g_array_remove_index(refusals, 0);
    }
}

bool unpacker_take_refusal(struct unpacker *unpacker, int64_t offset, const char *error,
                           struct refused_batch *found)
{
    /* A refusal does not know its partition. The error tells it by the offset and the size. */
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (guint i = 0; i < unpacker->refusals->len; i++) {
        struct refused_batch *refusal = &g_array_index(unpacker->refusals, struct refused_batch, i);
        g_autofree char *size = g_strdup_printf(" of %zu bytes", refusal->packed_bytes);
        if (refusal->first_offset == offset && strstr(error, size)) {
            *found = *refusal;
            refusal->bytes = NULL;
            g_array_remove_index(unpacker->refusals, i);
            return true;
        }
    }
    return false;
}
