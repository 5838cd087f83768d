#include "demo/traffic.h"

#include <inttypes.h>

#include "demo/accounts.h"
#include "io/loop.h"
#include "io/producer.h"

/* Orders are left out, rather than piled up, behind a slow broker or a stalled loop. */
enum { IN_FLIGHT_MAX = 1000, CATCH_UP_MS = 250 };

/* Slow enough to watch, at any traffic but none. */
enum { EVENT_EVERY_MS = 500 };

struct traffic {
    struct demo *demo;
    struct producer *producer;
    int64_t next_number;
    int64_t stepped_ms;
    double due;
    int in_flight;
    int64_t event_count, next_event_ms;
};

struct sending {
    struct pending_send send;
    struct traffic *traffic;
    bool is_order;
};

static void on_sent(struct pending_send *send)
{
    struct sending *sending = (struct sending *)send;
    sending->traffic->in_flight--;
    sending->traffic->demo->produced += sending->is_order && send->result == SEND_DONE;
    g_free(sending);
}

static void send_record(struct traffic *traffic, const struct record *record, bool is_order)
{
    struct sending *sending = g_new(struct sending, 1);
    *sending = (struct sending){ { .done = on_sent }, traffic, is_order };
    traffic->in_flight++;
    producer_send(traffic->producer, record, false, &sending->send);
}

static void send_event(struct traffic *traffic)
{
    g_autofree char *key = NULL;
    g_autofree char *value = NULL;
    accounts_make_event(traffic->event_count++, &key, &value);
    struct record record = RECORD_INIT;
    record.topic = slice_of(traffic->demo->accounts_topic);
    record.key = slice_of(key);
    record.value = slice_of(value);
    send_record(traffic, &record, false);
}

static void send_order(struct traffic *traffic)
{
    int64_t number = traffic->next_number++;
    g_autofree char *key = g_strdup_printf("order-%" PRId64, number);
    g_autofree char *value = shop_make_order(number, &traffic->demo->trouble, clock_system_ms());
    g_autofree char *request_id = g_strdup_printf("req-%08x", g_random_int());
    const struct header headers[] = {
        { slice_of("content-type"), slice_of("application/json") },
        { slice_of("x-request-id"), slice_of(request_id) },
    };

    struct record record = RECORD_INIT;
    record.topic = slice_of(traffic->demo->orders_topic);
    record.key = slice_of(key);
    record.value = slice_of(value);
    record.headers = headers;
    record.header_count = G_N_ELEMENTS(headers);
    send_record(traffic, &record, true);
}

void traffic_step(struct traffic *traffic)
{
    int64_t now_ms = clock_steady_ms();
    int64_t passed_ms = MIN(now_ms - traffic->stepped_ms, CATCH_UP_MS);
    traffic->stepped_ms = now_ms;
    traffic->due += (double)(passed_ms * traffic->demo->traffic_per_s) / SECOND_MS;

    int count = (int)traffic->due;
    traffic->due -= count;
    for (; count > 0 && traffic->in_flight < IN_FLIGHT_MAX; count--)
        send_order(traffic);

    if (traffic->demo->traffic_per_s > 0 && now_ms >= traffic->next_event_ms &&
        traffic->in_flight < IN_FLIGHT_MAX) {
        traffic->next_event_ms = now_ms + EVENT_EVERY_MS;
        send_event(traffic);
    }
}

struct traffic *traffic_open(struct demo *demo, struct error *err)
{
    struct producer *producer = producer_open(demo->config, err);
    if (!producer)
        return NULL;
    producer_prepare(producer, demo->orders_topic);
    producer_prepare(producer, demo->accounts_topic);
    struct traffic *traffic = g_new(struct traffic, 1);
    *traffic = (struct traffic){ demo, producer, SHOP_FIRST_ORDER };
    return traffic;
}

void traffic_close(struct traffic *traffic)
{
    if (!traffic)
        return;
    producer_close(traffic->producer);
    g_free(traffic);
}
