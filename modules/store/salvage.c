#include "store/salvage.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/units.h"
#include "io/loop.h"
#include "store/blocks.h"
#include "store/queues.h"

enum { COMMIT_BYTES = 1 << 20, ROOM_MIN_BYTES = 2 << 20 };

struct salvage {
    struct db *from, *to;
    struct block_writer *writer;
    GArray *queue_ids;
    int64_t deadline_ms, uncommitted_bytes, records;
};

static void copy_log(void *context, const struct account *account, int64_t writer)
{
    queues_put_log(((struct salvage *)context)->to, account, writer);
}

static void copy_queue(void *context, int64_t lineage, const struct route_name *route)
{
    struct salvage *salvage = context;
    queues_put(salvage->to, lineage, route);
    g_array_append_vals(salvage->queue_ids, &(int64_t){ queues_id(lineage, route) }, 1);
}

/* Returns whether to go on. */
static bool commit(struct salvage *salvage)
{
    struct error err;
    salvage->uncommitted_bytes = 0;
    block_writer_flush(salvage->writer);
    bool has_room = db_usage(salvage->to).room_bytes > ROOM_MIN_BYTES;
    return db_commit(salvage->to, &err) == 0 && has_room &&
           clock_steady_ms() < salvage->deadline_ms;
}

static bool is_after(struct block_key a, struct block_key b)
{
    return a.due_ms != b.due_ms   ? a.due_ms > b.due_ms
           : a.offset != b.offset ? a.offset > b.offset
                                  : a.id > b.id;
}

static bool copy_blocks(struct salvage *salvage, int64_t queue_id)
{
    struct block block = { block_key_before(queue_id, INT64_MIN, 0) };
    for (struct block_key after = block.key;; after = block.key) {
        db_overlook_damage(salvage->from);
        bool is_whole =
            blocks_next(salvage->from, after, &block) && blocks_load(salvage->from, &block);
        for (size_t i = 0; is_whole && i < block.count; i++, salvage->records++)
            block_writer_add(salvage->writer, queue_id, block.key.due_ms, &block.records[i]);
        blocks_unload(&block);
        if (!is_after(block.key, after))
            return true;
        salvage->uncommitted_bytes += is_whole ? block.size_bytes : KIB;
        if (salvage->uncommitted_bytes >= COMMIT_BYTES && !commit(salvage))
            return false;
    }
}

void salvage(const char *from_path, struct db *to)
{
    struct error err;
    struct db *from = db_open(from_path, 0, &err);
    if (!from)
        return;
    struct salvage salvage = { from, to, block_writer_new(to),
                               g_array_new(FALSE, FALSE, sizeof(int64_t)),
                               clock_steady_ms() + SALVAGE_MAX_MS };
    db_begin(to);
    queues_visit(from, &(struct queue_visitor){ copy_log, copy_queue }, &salvage);
    for (guint i = 0; i < salvage.queue_ids->len; i++) {
        if (!copy_blocks(&salvage, g_array_index(salvage.queue_ids, int64_t, i)))
            break;
    }
    commit(&salvage);
    if (salvage.records > 0)
        log_info("kept %" PRId64 " records of the old store", salvage.records);

    g_array_unref(salvage.queue_ids);
    block_writer_free(salvage.writer);
    db_note_damage(from, "it is left as it was found");
    db_close(from, NULL);
}
