#include "rules/checkpoint.h"

enum { FORMAT_VERSION = 1, MARKS_MAX = 4, HELD_MAX = 16 };

struct floor {
    int64_t due_ms, offset;
};

/* Each says: a record below `read` is done if its due time and offset are below the floor, and
 * below that of its target if the target is held. */
struct marks {
    json_t *json;
    size_t count;
    struct mark {
        int64_t read;
        int64_t configured_delay_ms; /* Stands in for a delay that came from the configuration. */
        struct floor floor;
        size_t held_count;
        struct {
            int64_t target_crc32;
            struct floor floor;
        } held[HELD_MAX];
    } all[MARKS_MAX];
};

static bool parse_mark(struct mark *mark, json_t *json)
{
    json_t *held = NULL;
    if (json_unpack(json, "{s:I, s:I, s:[II!], s:o}", "read", JSON_OUT(mark->read), "delay",
                    JSON_OUT(mark->configured_delay_ms), "floor", JSON_OUT(mark->floor.due_ms),
                    JSON_OUT(mark->floor.offset), "held", &held) != 0 ||
        !json_is_array(held) || json_array_size(held) > HELD_MAX || mark->configured_delay_ms < 0)
        return false;

    mark->held_count = json_array_size(held);
    for (size_t i = 0; i < mark->held_count; i++) {
        if (json_unpack(json_array_get(held, i), "[III!]", JSON_OUT(mark->held[i].target_crc32),
                        JSON_OUT(mark->held[i].floor.due_ms),
                        JSON_OUT(mark->held[i].floor.offset)) != 0)
            return false;
    }
    return true;
}

static bool parse_marks(struct checkpoint *checkpoint, json_t *json)
{
    struct marks marks = { json, json_array_size(json) };
    if (!json_is_array(json) || marks.count > MARKS_MAX)
        return false;
    for (size_t i = 0; i < marks.count; i++) {
        if (!parse_mark(&marks.all[i], json_array_get(json, i)))
            return false;
        checkpoint->marks_end = MAX(checkpoint->marks_end, marks.all[i].read);
    }
    if (marks.count > 0) {
        json_incref(json);
        checkpoint->marks = g_memdup2(&marks, sizeof marks);
    }
    return true;
}

static bool parse_metadata(struct checkpoint *checkpoint, struct slice metadata)
{
    json_auto_t *json = json_loadb(slice_data(metadata), metadata.size, 0, NULL);
    json_int_t version = 0, unbroken = 0;
    json_t *marks = NULL;
    if (json_unpack(json, "{s:I, s:I, s:I, s:I, s:[II!], s:I, s:o, s?I, s?I, s?I}", "v", &version,
                    "writer", JSON_OUT(checkpoint->writer), "lineage", &unbroken, "read",
                    JSON_OUT(checkpoint->read), "anchor", JSON_OUT(checkpoint->witness.offset),
                    JSON_OUT(checkpoint->witness.fingerprint), "since",
                    JSON_OUT(checkpoint->adopted_at_ms), "marks", &marks, "kept_from",
                    JSON_OUT(checkpoint->kept_from), "latest_ms", JSON_OUT(checkpoint->latest_ms),
                    "since_offset", JSON_OUT(checkpoint->adopted_end)) != 0 ||
        version != FORMAT_VERSION || checkpoint->writer == 0 || checkpoint->kept_from < 0 ||
        unbroken < checkpoint->kept_from || unbroken >= OFFSET_LIMIT ||
        checkpoint->read >= OFFSET_LIMIT)
        return false;
    checkpoint->lineage = unbroken - checkpoint->kept_from;
    return parse_marks(checkpoint, marks);
}

void checkpoint_parse(struct checkpoint *checkpoint, int64_t offset, struct slice metadata)
{
    const struct checkpoint bare = { .offset = MAX(offset, -1),
                                     .latest_ms = ABSENT,
                                     .adopted_at_ms = NEVER,
                                     .adopted_end = OFFSET_LIMIT,
                                     .witness = NO_WITNESS };
    *checkpoint = bare;
    if (offset >= 0 && !parse_metadata(checkpoint, metadata))
        *checkpoint = bare;
}

void checkpoint_clear(struct checkpoint *checkpoint)
{
    if (checkpoint->marks)
        json_decref(checkpoint->marks->json);
    g_clear_pointer(&checkpoint->marks, g_free);
    checkpoint->marks_end = 0;
}

/* In this format the lineage changes whenever reading is broken off, so it counts `kept_from` in.
 */
char *checkpoint_format(const struct checkpoint *checkpoint)
{
    json_auto_t *json = json_pack(
        "{s:i, s:I, s:I, s:I, s:[II], s:I, s:o, s:I, s:I}", "v", FORMAT_VERSION, "writer",
        JSON_IN(checkpoint->writer), "lineage",
        JSON_IN(checkpoint->lineage + checkpoint->kept_from), "read", JSON_IN(checkpoint->read),
        "anchor", JSON_IN(checkpoint->witness.offset), JSON_IN(checkpoint->witness.fingerprint),
        "since", JSON_IN(checkpoint->adopted_at_ms), "marks",
        checkpoint->marks ? json_incref(checkpoint->marks->json) : json_array(), "kept_from",
        JSON_IN(checkpoint->kept_from), "latest_ms", JSON_IN(checkpoint->latest_ms));
    if (checkpoint->adopted_end < OFFSET_LIMIT)
        json_object_set_new(json, "since_offset", json_integer(checkpoint->adopted_end));
    return json_dumps(json, JSON_COMPACT);
}

bool checkpoint_merge(const struct checkpoint *checkpoint, struct account *account, int64_t now_ms)
{
    struct account told = {
        .witness = checkpoint->witness,
        .end = MAX(checkpoint->read, checkpoint->offset),
        .latest_ms = checkpoint->latest_ms,
        .kept_from = checkpoint->kept_from,
        .adopted_at_ms = checkpoint->adopted_at_ms,
        .adopted_end = checkpoint->adopted_end,
    };
    if (told.latest_ms == ABSENT && told.end > account->end)
        told.latest_ms = account_latest_possible_ms(now_ms);
    account_merge(account, &told);
    return offset_set_add(&account->done, checkpoint->kept_from, checkpoint->offset);
}

static bool is_below(struct floor a, struct floor b)
{
    return a.due_ms != b.due_ms ? a.due_ms < b.due_ms : a.offset < b.offset;
}

static bool mark_says_done(const struct mark *mark, const struct claim *claim)
{
    uint64_t delay_ms =
        claim->is_configured ? (uint64_t)mark->configured_delay_ms : claim->delay_ms;
    const struct floor place = { clock_add(claim->from_ms, delay_ms), claim->offset };
    uint32_t target_crc32 = slice_crc32(0, claim->target);
    for (size_t i = 0; i < mark->held_count; i++) {
        if (mark->held[i].target_crc32 == target_crc32 && !is_below(place, mark->held[i].floor))
            return false;
    }
    return claim->offset < mark->read && is_below(place, mark->floor);
}

bool checkpoint_marks_done(const struct checkpoint *checkpoint, const struct claim *claim)
{
    for (size_t i = 0; checkpoint->marks && i < checkpoint->marks->count; i++) {
        if (mark_says_done(&checkpoint->marks->all[i], claim))
            return true;
    }
    return false;
}
