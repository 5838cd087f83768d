/* Which records the store takes. The rest wait in Kafka, and are fetched again when it will.
 *
 * One route may fill three quarters of it. All together leave a passage, which only takes records
 * that are about to leave. So no mix of held routes stops the others. */
#ifndef RULES_ADMISSION_H
#define RULES_ADMISSION_H

#include <stdbool.h>
#include <stdint.h>

/* A record that is due this soon is about to leave. */
enum { ADMISSION_SOON_MS = 2000 };

struct store_room {
    int64_t free_bytes;    /* Less a reserve for decisions. */
    int64_t passage_bytes; /* The part of that which is the passage. */
};

struct store_room store_room(int64_t used_bytes, int64_t room_bytes, int64_t max_record_bytes);

/* What a wrapper takes up in the store. */
int64_t admission_bytes(int64_t wrapper_bytes);

struct route_load {
    int64_t stored_bytes;
    int64_t passing_count, passing_bytes; /* Taken into the passage, and not gone yet. */
    int64_t sendable_count; /* How many it could send within ADMISSION_SOON_MS; 0 if it is held. */
};

enum admission { ADMIT, ADMIT_TO_PASSAGE, LEAVE_FOR_SHARE, LEAVE_FOR_ROOM };

/* `is_refill` asks for some room to spare, so that a fetch is worth starting. */
enum admission admission_judge(struct store_room room, struct route_load route, int64_t bytes,
                               bool is_due_soon, bool is_refill);

#endif
