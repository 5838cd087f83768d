#include "dead/marker.h"

#include "wire/outgoing.h"

void marker_send(struct instance *instance, const struct wrapper *marker, const char *topic,
                 int64_t partition, struct pending_send *send)
{
    struct outgoing out;
    outgoing_init(&out);
    outgoing_waiting(&out, marker, topic);
    out.record.partition = partition;
    producer_send(instance->producer, &out.record, false, send);
    outgoing_clear(&out);
}

GString *marker_of(struct slice letter, struct slice replayed_to)
{
    GString *marker = NULL;
    struct wrapper wrapper;
    if (wrapper_decode(&wrapper, letter, &(struct error){ "" }) == 0 &&
        outgoing_needs_marker(&wrapper, replayed_to)) {
        wrapper_make_marker(&wrapper);
        marker = g_string_new(NULL);
        wrapper_encode(&wrapper, marker);
    }
    wrapper_clear(&wrapper);
    return marker;
}

bool marker_send_kept(struct instance *instance, GString **kept, struct pending_send *send)
{
    g_autoptr(GString) bytes = g_steal_pointer(kept);
    if (!bytes)
        return false;
    struct wrapper marker;
    INVARIANT(wrapper_decode(&marker, slice_of_string(bytes), &(struct error){ "" }) == 0);
    marker_send(instance, &marker, instance->config->topics[0], ABSENT, send);
    wrapper_clear(&marker);
    return true;
}
