#include "rules/checkpoint.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"

enum { FORMAT_VERSION = 1, HELD_AFTER_MS = 1000 };

/* jansson reads and writes these through pointers to its own integer type. */
#define OUT(field) ((json_int_t *)&(field))
#define IN(field) ((json_int_t)(field))
G_STATIC_ASSERT(sizeof(json_int_t) == sizeof(int64_t));

static bool parse_mark(struct mark *mark, json_t *json)
{
    json_t *held = NULL;
    if (json_unpack(json, "{s:I, s:I, s:[II!], s:o}", "read", OUT(mark->read), "delay",
                    OUT(mark->configured_delay_ms), "floor", OUT(mark->floor.due_ms),
                    OUT(mark->floor.offset), "held", &held) != 0 ||
        !json_is_array(held) || json_array_size(held) > CHECKPOINT_HELD_MAX ||
        mark->configured_delay_ms < 0)
        return false;

    mark->held_count = json_array_size(held);
    for (size_t i = 0; i < mark->held_count; i++) {
        json_int_t crc = 0;
        if (json_unpack(json_array_get(held, i), "[III!]", &crc, OUT(mark->held[i].floor.due_ms),
                        OUT(mark->held[i].floor.offset)) != 0)
            return false;
        mark->held[i].target_crc32 = (uint32_t)crc;
    }
    return true;
}

static bool parse_metadata(struct checkpoint *checkpoint, struct slice metadata)
{
    json_auto_t *json = json_loadb(slice_data(metadata), metadata.size, 0, NULL);
    json_int_t version = 0;
    json_t *marks = NULL;
    if (json_unpack(json, "{s:I, s:I, s:I, s:I, s:[II!], s:I, s:o}", "v", &version, "writer",
                    OUT(checkpoint->writer), "lineage", OUT(checkpoint->lineage), "read",
                    OUT(checkpoint->read), "anchor", OUT(checkpoint->anchor.offset),
                    OUT(checkpoint->anchor.fingerprint), "since", OUT(checkpoint->adopted_at_ms),
                    "marks", &marks) != 0 ||
        version != FORMAT_VERSION || !json_is_array(marks) ||
        json_array_size(marks) > CHECKPOINT_MARKS_MAX || checkpoint->writer == 0)
        return false;

    checkpoint->mark_count = json_array_size(marks);
    for (size_t i = 0; i < checkpoint->mark_count; i++) {
        if (!parse_mark(&checkpoint->marks[i], json_array_get(marks, i)))
            return false;
    }
    return true;
}

void checkpoint_parse(struct checkpoint *checkpoint, int64_t offset, struct slice metadata)
{
    const struct checkpoint bare = { .offset = MAX(offset, -1), .anchor = { -1, 0 } };
    *checkpoint = bare;
    if (offset >= 0 && !parse_metadata(checkpoint, metadata))
        *checkpoint = bare;
}

static json_t *format_mark(const struct mark *mark)
{
    json_t *held = json_array();
    for (size_t i = 0; i < mark->held_count; i++)
        json_array_append_new(held, json_pack("[III]", IN(mark->held[i].target_crc32),
                                              IN(mark->held[i].floor.due_ms),
                                              IN(mark->held[i].floor.offset)));
    return json_pack("{s:I, s:I, s:[II], s:o}", "read", IN(mark->read), "delay",
                     IN(mark->configured_delay_ms), "floor", IN(mark->floor.due_ms),
                     IN(mark->floor.offset), "held", held);
}

char *checkpoint_format(const struct checkpoint *checkpoint)
{
    json_t *marks = json_array();
    for (size_t i = 0; i < checkpoint->mark_count; i++)
        json_array_append_new(marks, format_mark(&checkpoint->marks[i]));

    json_auto_t *json = json_pack("{s:i, s:I, s:I, s:I, s:[II], s:I, s:o}", "v", FORMAT_VERSION,
                                  "writer", IN(checkpoint->writer), "lineage",
                                  IN(checkpoint->lineage), "read", IN(checkpoint->read), "anchor",
                                  IN(checkpoint->anchor.offset), IN(checkpoint->anchor.fingerprint),
                                  "since", IN(checkpoint->adopted_at_ms), "marks", marks);
    return json_dumps(json, JSON_COMPACT);
}

static struct place floor_for(const struct mark *mark, uint32_t target_crc32)
{
    struct place floor = mark->floor;
    for (size_t i = 0; i < mark->held_count; i++) {
        if (mark->held[i].target_crc32 == target_crc32 && place_before(mark->held[i].floor, floor))
            floor = mark->held[i].floor;
    }
    return floor;
}

bool checkpoint_is_done(const struct checkpoint *checkpoint, const struct claim *claim)
{
    for (size_t i = 0; i < checkpoint->mark_count; i++) {
        const struct mark *mark = &checkpoint->marks[i];
        if (claim->offset >= mark->read)
            continue;
        uint64_t delay_ms =
            claim->is_configured ? (uint64_t)mark->configured_delay_ms : claim->delay_ms;
        struct place place = { clock_add(claim->from_ms, delay_ms), claim->offset };
        if (place_before(place, floor_for(mark, slice_crc32(0, claim->target))))
            return true;
    }
    return false;
}

/* Whether `newer` calls everything done that `older` does. */
static bool covers(const struct mark *newer, const struct mark *older)
{
    if (newer->read < older->read || newer->configured_delay_ms > older->configured_delay_ms ||
        place_before(newer->floor, older->floor))
        return false;
    for (size_t i = 0; i < newer->held_count; i++) {
        if (place_before(newer->held[i].floor, floor_for(older, newer->held[i].target_crc32)))
            return false;
    }
    return true;
}

static int compare_heads(const void *a, const void *b)
{
    struct place first = ((const struct head *)a)->place, second = ((const struct head *)b)->place;
    return place_before(first, second) ? -1 : place_before(second, first);
}

static void set_floors(struct mark *mark, struct head *heads, size_t head_count, int64_t now_ms)
{
    if (head_count > 1)
        qsort(heads, head_count, sizeof *heads, compare_heads);

    mark->floor = PLACE_LAST;
    for (size_t i = 0; i < head_count; i++) {
        uint32_t crc = slice_crc32(0, heads[i].target);
        bool has_name = heads[i].target.size > 0;
        if (has_name && place_before(floor_for(mark, crc), PLACE_LAST))
            continue;
        if (!has_name || mark->held_count == CHECKPOINT_HELD_MAX ||
            heads[i].place.due_ms > now_ms - HELD_AFTER_MS) {
            mark->floor = heads[i].place;
            return;
        }
        mark->held[mark->held_count++] = (struct held){ crc, heads[i].place };
    }
}

void checkpoint_add_mark(struct checkpoint *checkpoint, struct head *heads, size_t head_count,
                         int64_t configured_delay_ms, int64_t now_ms)
{
    struct mark newest = { .read = checkpoint->read, .configured_delay_ms = configured_delay_ms };
    set_floors(&newest, heads, head_count, now_ms);

    size_t kept = 0, least = 0;
    for (size_t i = 0; i < checkpoint->mark_count; i++) {
        const struct mark *mark = &checkpoint->marks[i];
        if (mark->read <= checkpoint->offset || covers(&newest, mark))
            continue;
        if (kept > 0 && mark->read < checkpoint->marks[least].read)
            least = kept;
        checkpoint->marks[kept++] = *mark;
    }

    /* Dropping a mark only adds repeats. The one that reaches least far goes first, so an
     * inherited mark stays until it has been read past. */
    if (newest.read > checkpoint->offset)
        checkpoint->marks[kept < CHECKPOINT_MARKS_MAX ? kept++ : least] = newest;
    checkpoint->mark_count = kept;
}

enum custody checkpoint_custody(const struct checkpoint *checkpoint, int64_t writer,
                                int64_t lineage, int64_t position)
{
    /* A store that is behind its own checkpoint is an old copy, or lost its last commits. */
    if (checkpoint->offset < 0 || (checkpoint->writer == writer && checkpoint->read <= position))
        return CUSTODY_RESUME;
    if (checkpoint->lineage != lineage)
        return CUSTODY_DELIVER;
    return checkpoint->read >= position ? CUSTODY_DROP : CUSTODY_KEEP;
}
