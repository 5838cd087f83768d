#include "sys/disposal.h"

#include <glib.h>
#include <stdatomic.h>

#include "io/loop.h"
#include "sys/background.h"

enum { CHECK_MS = 100 };

struct disposal {
    _Atomic(rd_kafka_t *) handle; /* NULL once it is gone. */
    rd_kafka_t *helper;
    struct task check;
};

static GSList *disposals;

static void destroy_handle(struct disposal *disposal)
{
    if (disposal->handle)
        rd_kafka_destroy_flags(disposal->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    disposal->handle = NULL;
}

/* On the helper's background thread. */
static void on_event(rd_kafka_t *helper, rd_kafka_event_t *event, void *context)
{
    rd_kafka_event_destroy(event);
    destroy_handle(context);
}

static void finish(struct disposal *disposal)
{
    task_stop(&disposal->check);
    if (disposal->helper)
        rd_kafka_destroy(disposal->helper);
    destroy_handle(disposal);
    disposals = g_slist_remove(disposals, disposal);
    g_free(disposal);
}

static void check(void *context)
{
    struct disposal *disposal = context;
    if (disposal->handle)
        task_after(&disposal->check, CHECK_MS);
    else
        finish(disposal);
}

void disposal_begin(rd_kafka_t *handle)
{
    struct disposal *disposal = g_new0(struct disposal, 1);
    disposal->handle = handle;
    task_init(&disposal->check, check, disposal);
    disposals = g_slist_prepend(disposals, disposal);

    disposal->helper = background_open(on_event, disposal);
    if (!disposal->helper) {
        finish(disposal);
        return;
    }
    background_wake(disposal->helper);
    task_after(&disposal->check, CHECK_MS);
}

void disposal_finish(void)
{
    while (disposals)
        finish(disposals->data);
}
