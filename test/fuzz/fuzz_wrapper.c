/* A RetryWrapper, as it comes on a retry topic or on the dead-letter topic. */
#include "fuzz.h"
#include "wire/cause.h"
#include "wire/outgoing.h"

static void check_round_trip(const struct wrapper *wrapper)
{
    struct outgoing out;
    struct wrapper again;
    g_autoptr(GString) bytes = g_string_new(NULL);
    outgoing_init(&out);
    outgoing_dead_letter(&out, wrapper, "retry-dlq");
    INVARIANT(wrapper_decode(&again, out.record.value, &(struct error){ "" }) == 0);
    check_same_payload(&wrapper->original, &again.original);
    INVARIANT(again.delay_ms == wrapper->delay_ms && again.attempt == wrapper->attempt &&
              again.remaining.count == wrapper->remaining.count);
    wrapper_encode(&again, bytes);
    INVARIANT(slice_equal(slice_of_string(bytes), out.record.value));

    INVARIANT(cause_of(wrapper, bytes) > 0 && slice_is_text(slice_of_string(bytes)));
    wrapper_clear(&again);
    outgoing_clear(&out);
}

void fuzz(struct slice input)
{
    struct wrapper wrapper;
    if (wrapper_decode(&wrapper, input, &(struct error){ "" }) == 0)
        check_round_trip(&wrapper);
    wrapper_clear(&wrapper);
    check_arrival(&(struct record){ slice_of("retry-act-00h01m"), 0, 7, NOW_MS, .value = input },
                  false);
}
