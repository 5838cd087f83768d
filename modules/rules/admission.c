#include "rules/admission.h"

#include "base/units.h"

/* A route's share, as multiples of the room that is left. */
enum { SHARE_FULL = 3, SHARE_REFILL = 2, ROW_OVERHEAD_BYTES = 64 };

int64_t admission_bytes(int64_t wrapper_bytes)
{
    /* Pages are not filled to the brim. */
    return wrapper_bytes + wrapper_bytes / 8 + ROW_OVERHEAD_BYTES;
}

struct store_room store_room(int64_t used_bytes, int64_t room_bytes, int64_t max_record_bytes)
{
    int64_t size_bytes = used_bytes + room_bytes;
    int64_t largest_bytes = MIN(admission_bytes(max_record_bytes + 64 * KIB), size_bytes / 3);
    return (struct store_room){ room_bytes - MIN(size_bytes / 16, 16 * MIB),
                                MAX(size_bytes / 8, largest_bytes) };
}

enum admission admission_judge(struct store_room room, struct route_load route, int64_t bytes,
                               bool is_due_soon, bool is_refill)
{
    int64_t wanted_bytes = is_refill ? MAX(bytes, room.passage_bytes / 4) : bytes;
    bool has_room = wanted_bytes <= room.free_bytes - room.passage_bytes;
    bool has_share = route.stored_bytes < (is_refill ? SHARE_REFILL : SHARE_FULL) * room.free_bytes;
    if (has_room && has_share)
        return ADMIT;

    /* Half of what is free, so that a route that turns out to be stuck leaves room for the next. */
    bool fits = route.passing_count == 0 ? bytes <= room.free_bytes
                                         : route.passing_bytes + bytes <= room.free_bytes / 2;
    if (is_due_soon && fits && route.passing_count < route.sendable_count)
        return ADMIT_TO_PASSAGE;
    bool is_large = room.free_bytes > 0 && route.stored_bytes >= room.free_bytes;
    return is_large || has_room ? LEAVE_FOR_SHARE : LEAVE_FOR_ROOM;
}
