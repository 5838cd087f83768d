/* Reads a target topic, which has LogAppendTime, and accounts for every record on it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tool.h"

struct account {
    const struct work *work;
    bool *is_seen;
    int64_t seen, repeated, wrong, early, first_append_ms;
    double *read_late_ms, *append_late_ms; /* With --live. */
};

static void take(struct account *account, const rd_kafka_message_t *message)
{
    const struct work *work = account->work;
    struct stamp stamp;
    if (!sample_read(message, (size_t)work->size, &stamp) || stamp.number < work->first ||
        stamp.number >= work->first + work->count ||
        stamp.number % work->partitions != message->partition) {
        account->wrong++;
        return;
    }
    int64_t index = stamp.number - work->first;
    if (account->is_seen[index]) {
        account->repeated++;
        return;
    }
    account->is_seen[index] = true;
    account->seen++;

    int64_t append_ms = rd_kafka_message_timestamp(message, NULL);
    account->early += append_ms < stamp.due_ms;
    account->first_append_ms = MIN(account->first_append_ms, append_ms);
    if (work->is_live) {
        account->read_late_ms[index] = (double)(g_get_real_time() - stamp.due_ms * 1000) / 1000;
        account->append_late_ms[index] = (double)(append_ms - stamp.due_ms);
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_percentiles(const struct work *work, const char *name, double *late_ms)
{
    size_t count = (size_t)(work->count - work->skip);
    late_ms += work->skip;
    qsort(late_ms, count, sizeof *late_ms, compare);
    printf(", \"%s\": {\"p50\": %f, \"p99\": %f, \"max\": %f}", name, late_ms[count / 2],
           late_ms[count * 99 / 100], late_ms[count - 1]);
}

void check(const struct work *work)
{
    struct account account = {
        .work = work,
        .is_seen = g_new0(bool, work->count),
        .first_append_ms = INT64_MAX,
        .read_late_ms = g_new0(double, work->count),
        .append_late_ms = g_new0(double, work->count),
    };
    bool *is_at_end = g_new0(bool, work->partitions);

    rd_kafka_t *consumer = open_consumer(work);
    for (int64_t ends = 0;
         ends < work->partitions || (work->is_live && account.seen < work->count);) {
        rd_kafka_message_t *message = next_message(consumer);
        bool is_end = message->err != 0;
        ends += is_end - is_at_end[message->partition];
        is_at_end[message->partition] = is_end;
        if (!is_end)
            take(&account, message);
        rd_kafka_message_destroy(message);
    }

    printf("{\"missing\": %" PRId64 ", \"repeated\": %" PRId64 ", \"wrong\": %" PRId64
           ", \"early\": %" PRId64 ", \"first_append_ms\": %" PRId64,
           work->count - account.seen, account.repeated, account.wrong, account.early,
           account.first_append_ms);
    if (work->is_live) {
        print_percentiles(work, "read_late_ms", account.read_late_ms);
        print_percentiles(work, "append_late_ms", account.append_late_ms);
    }
    puts("}");
    g_free(is_at_end);
    g_free(account.append_late_ms);
    g_free(account.read_late_ms);
    g_free(account.is_seen);
}
