#include "store/blocks.h"

#include "base/varint.h"

/* More would not make blocks larger, and would leave the processor's cache. */
enum { GATHER_BYTES = 512 << 10 };

struct gathered {
    int64_t queue_id, due_ms;
    struct block_record record;
};

struct block_writer {
    struct db *db;
    GArray *gathered;
    size_t used_bytes;
    GString *entries, *wrappers;
    char copies[GATHER_BYTES];
};

/* The checksums cover the key too, so a block that passes both is where it belongs. */
static uint32_t key_crc32(struct block_key key)
{
    const int64_t numbers[] = { GINT64_TO_LE(key.queue_id), GINT64_TO_LE(key.due_ms),
                                GINT64_TO_LE(key.offset) };
    return slice_crc32(0, (struct slice){ (const char *)numbers, sizeof numbers });
}

static void write_block(struct block_writer *writer, const struct gathered *all, size_t count)
{
    struct block_key key = { all->queue_id, all->due_ms, all->record.offset };
    g_string_truncate(writer->entries, 0);
    g_string_truncate(writer->wrappers, 0);
    uint64_t previous_ms = 0;
    for (size_t i = 0; i < count; i++) {
        const struct block_record *record = &all[i].record;
        varint_append(writer->entries, (uint64_t)(record->offset - key.offset));
        varint_append(writer->entries, (uint64_t)record->timestamp_ms ^ previous_ms);
        varint_append(writer->entries, record->wrapper.size);
        previous_ms = (uint64_t)record->timestamp_ms;
        if (count > 1)
            g_string_append_len(writer->wrappers, record->wrapper.data,
                                (gssize)record->wrapper.size);
    }

    struct db *db = writer->db;
    struct slice entries = slice_of_string(writer->entries);
    struct slice wrappers = count > 1 ? slice_of_string(writer->wrappers) : all->record.wrapper;
    uint32_t crc32 = slice_crc32(key_crc32(key), entries);
    db_begin(db);
    db_run(db, db_query(db, "INSERT INTO block (crc32, wrappers) VALUES (?, ?)", "ib",
                        (int64_t)slice_crc32(crc32, wrappers), wrappers));
    db_run(db, db_query(db, "INSERT INTO waiting VALUES (?, ?, ?, last_insert_rowid(), ?, ?, ?)",
                        "iiiiib", key.queue_id, key.due_ms, key.offset, (int64_t)count,
                        (int64_t)crc32, entries));
}

static int compare_gathered(const void *first, const void *second)
{
    const struct gathered *a = first, *b = second;
    if (a->queue_id != b->queue_id)
        return a->queue_id < b->queue_id ? -1 : 1;
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return (a->record.offset > b->record.offset) - (a->record.offset < b->record.offset);
}

void block_writer_flush(struct block_writer *writer)
{
    g_array_sort(writer->gathered, compare_gathered);
    for (guint first = 0, count = 0; first < writer->gathered->len; first += count) {
        const struct gathered *all = &g_array_index(writer->gathered, struct gathered, first);
        size_t size = all->record.wrapper.size;
        for (count = 1; first + count < writer->gathered->len && count < BLOCK_RECORDS_MAX;
             count++) {
            size += all[count].record.wrapper.size;
            if (all[count].queue_id != all->queue_id || all[count].due_ms != all->due_ms ||
                size > BLOCK_BYTES)
                break;
        }
        write_block(writer, all, count);
    }
    g_array_set_size(writer->gathered, 0);
    writer->used_bytes = 0;
}

void block_writer_add(struct block_writer *writer, int64_t queue_id, int64_t due_ms,
                      const struct block_record *record)
{
    struct gathered one = { queue_id, due_ms, *record };
    size_t size = record->wrapper.size;
    if (size > BLOCK_BYTES) {
        write_block(writer, &one, 1);
        return;
    }
    if (writer->used_bytes + size > GATHER_BYTES)
        block_writer_flush(writer);
    one.record.wrapper.data =
        memcpy(writer->copies + writer->used_bytes, slice_data(record->wrapper), size);
    writer->used_bytes += size;
    g_array_append_val(writer->gathered, one);
}

struct block_writer *block_writer_new(struct db *db)
{
    struct block_writer *writer = g_new(struct block_writer, 1);
    writer->db = db;
    writer->gathered = g_array_new(FALSE, FALSE, sizeof(struct gathered));
    writer->used_bytes = 0;
    writer->entries = g_string_new(NULL);
    writer->wrappers = g_string_new(NULL);
    return writer;
}

void block_writer_free(struct block_writer *writer)
{
    g_array_unref(writer->gathered);
    g_string_free(writer->entries, TRUE);
    g_string_free(writer->wrappers, TRUE);
    g_free(writer);
}

bool blocks_next(struct db *db, struct block_key after, struct block *block)
{
    struct sqlite3_stmt *row =
        db_query(db,
                 "SELECT due_ms, offset, block_id, crc32, entries FROM waiting "
                 "WHERE queue_id = ? AND (due_ms, offset, block_id) > (?, ?, ?) "
                 "ORDER BY due_ms, offset, block_id LIMIT 1",
                 "iiii", after.queue_id, after.due_ms, after.offset, after.id);
    if (!db_row(db, row))
        return false;
    block->key =
        (struct block_key){ after.queue_id, db_int(row, 0), db_int(row, 1), db_int(row, 2) };
    block->crc32 = (uint32_t)db_int(row, 3);
    block->size_bytes = 0;
    block->loaded = NULL;

    struct slice entries = db_seeded_slice(db, row, 3, key_crc32(block->key));
    uint64_t gap = 0, change = 0, size = 0, timestamp_ms = 0;
    for (block->count = 0; block->count < BLOCK_RECORDS_MAX && varint_take(&entries, &gap) &&
                           varint_take(&entries, &change) && varint_take(&entries, &size);
         block->count++) {
        timestamp_ms ^= change;
        block->records[block->count] = (struct block_record){ block->key.offset + (int64_t)gap,
                                                              (int64_t)timestamp_ms,
                                                              { NULL, size } };
        block->size_bytes += (int64_t)size;
    }
    db_end(row);
    return block->count > 0;
}

bool blocks_load(struct db *db, struct block *block)
{
    struct sqlite3_stmt *row =
        db_query(db, "SELECT crc32, wrappers FROM block WHERE id = ?", "i", block->key.id);
    if (!db_row(db, row)) {
        if (!db_has_failed(db))
            db_note_damage(db, "a block is missing");
        return false;
    }
    const char *bytes = db_seeded_slice(db, row, 0, block->crc32).data;
    if (!bytes) {
        db_end(row);
        return false;
    }
    for (size_t i = 0; i < block->count; bytes += block->records[i++].wrapper.size)
        block->records[i].wrapper.data = bytes;
    block->loaded = row;
    return true;
}

void blocks_unload(struct block *block)
{
    db_end(g_steal_pointer(&block->loaded));
}

void blocks_remove(struct db *db, struct block_key key)
{
    db_begin(db);
    db_run(db, db_query(db,
                        "DELETE FROM waiting "
                        "WHERE queue_id = ? AND due_ms = ? AND offset = ? AND block_id = ?",
                        "iiii", key.queue_id, key.due_ms, key.offset, key.id));
    db_run(db, db_query(db, "DELETE FROM block WHERE id = ?", "i", key.id));
}

int64_t blocks_count(struct db *db, int64_t queue_id, int64_t *from_ms, int64_t until_ms)
{
    int64_t first_ms = *from_ms;
    *from_ms = db_scalar(db,
                         db_query(db,
                                  "SELECT due_ms + 1 FROM waiting WHERE queue_id = ? AND due_ms >= "
                                  "? AND due_ms < ? ORDER BY due_ms LIMIT 1 OFFSET 10000",
                                  "iii", queue_id, first_ms, until_ms),
                         until_ms);
    return db_scalar(db,
                     db_query(db,
                              "SELECT sum(count) FROM waiting WHERE queue_id = ? AND due_ms >= ? "
                              "AND due_ms < ?",
                              "iii", queue_id, first_ms, *from_ms),
                     0);
}
