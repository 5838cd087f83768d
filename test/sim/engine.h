/* Every call from the simulation into retryd. Call them as the engine's host. */
#ifndef SIM_ENGINE_H
#define SIM_ENGINE_H

#include "base/json.h"
#include "config/config.h"

struct engine;

enum engine_end { ENGINE_RUNS, ENGINE_STOPPED, ENGINE_GAVE_UP, ENGINE_CORRUPT, ENGINE_FAILED };

/* Takes over the settings. Returns NULL with err set. */
struct engine *engine_open(GPtrArray *settings, struct error *err);
void engine_stop(struct engine *engine);
enum engine_end engine_end(const struct engine *engine);
void engine_close(struct engine *engine);

/* Whether it has read records of the topic and left them in Kafka, for want of room. */
bool engine_has_overflow(const struct engine *engine, const char *topic);

enum order_kind {
    ORDER_PAUSE,
    ORDER_RESUME,
    ORDER_CANCEL,
    ORDER_RELEASE,
    ORDER_REPLAY,
    ORDER_DISCARD,
    ORDER_EDIT,
};

/* What an operator asks for. */
struct order {
    enum order_kind kind;
    const char *subject; /* A topic, or else the key of records; NULL for all records. */
    const char *value;   /* Of an edit. */
    /* Called if the engine says that it has changed something. Not for jobs. */
    void (*on_success)(const struct order *order);
};

void engine_order(struct engine *engine, struct order *order);

struct view {
    int64_t waiting;
    json_t *letters, *pauses; /* Objects, by name. The caller's, to be filled. */
};

/* Returns false if it is not ready to say. */
bool engine_view(struct engine *engine, struct view *view);

#endif
