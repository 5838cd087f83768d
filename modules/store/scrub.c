/* https://www.sqlite.org/fileformat2.html has the layout that this reads. */
#include "store/scrub.h"

#include <inttypes.h>
#include <sqlite3.h>

#include "io/loop.h"

enum { WAL_HEADER_BYTES = 32, FRAME_HEADER_BYTES = 24, RESERVE_AT = 20, LOCK_BYTE = 1 << 30 };
enum { MAP_ENTRY_BYTES = 5, MAP_ROOT = 1, MAP_TREE = 5 };
enum { INDEX_INTERIOR = 2, TABLE_INTERIOR = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };

struct scrub {
    struct db *db;
    int64_t checkpoint_pages; /* To put back. */
    int64_t next_page;        /* 0 while there are free pages. */
    GHashTable *written;      /* Pages that SQLite has written since they were looked at. */

    sqlite3_file *file;
    int64_t page_bytes, usable_bytes, page_count;
    uint8_t *page, *other;
};

static int64_t number_at(const uint8_t *bytes, int size)
{
    int64_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* Of a size, or a row's id to pass over. Moves *at past it. */
static int64_t take_varint(const struct scrub *scrub, int64_t *at)
{
    uint64_t number = 0;
    for (int i = 0; i < 9 && *at < scrub->usable_bytes; i++) {
        uint8_t byte = scrub->page[(*at)++];
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80)
            break;
    }
    return (int64_t)(number & INT32_MAX);
}

static bool holds(struct scrub *scrub, bool condition)
{
    if (!condition)
        db_note_damage(scrub->db, "a page is not as SQLite writes it");
    return !db_has_failed(scrub->db);
}

static bool read_part(struct scrub *scrub, int64_t page, int64_t at, int64_t size, uint8_t *out)
{
    sqlite3_file *file = scrub->file;
    if (holds(scrub, page >= 1 && page <= scrub->page_count) &&
        file->pMethods->xRead(file, out, (int)size, (page - 1) * scrub->page_bytes + at) != 0)
        db_fail(scrub->db, "it cannot be read");
    return !db_has_failed(scrub->db);
}

/* `bytes` is the page as it was read. */
static void zero_part(struct scrub *scrub, int64_t page, uint8_t *bytes, int64_t from, int64_t to)
{
    if (!holds(scrub, from <= to && to <= scrub->usable_bytes))
        return;
    while (from < to && bytes[from] == 0)
        from++;
    if (from >= to)
        return;
    memset(bytes + from, 0, (size_t)(to - from));
    sqlite3_file *file = scrub->file;
    if (file->pMethods->xWrite(file, bytes + from, (int)(to - from),
                               (page - 1) * scrub->page_bytes + from) != 0)
        db_fail(scrub->db, "it cannot be written");
}

/* The pointer map says what each page is. */
static bool is_tree_page(struct scrub *scrub, int64_t page)
{
    int64_t stride = scrub->usable_bytes / MAP_ENTRY_BYTES + 1;
    int64_t lock_page = LOCK_BYTE / scrub->page_bytes + 1;
    int64_t map = (page - 2) / stride * stride + 2;
    map += map == lock_page;
    uint8_t kind = 0;
    return page > map && page != lock_page && page <= scrub->page_count &&
           read_part(scrub, map, MAP_ENTRY_BYTES * (page - map - 1), 1, &kind) &&
           (kind == MAP_ROOT || kind == MAP_TREE);
}

/* What does not fit its cell goes on in a chain of pages, and ends within the last. */
static void scrub_overflow(struct scrub *scrub, int kind, int64_t cell)
{
    int64_t usable = scrub->usable_bytes, room = usable - 4;
    int64_t at = cell + (kind == INDEX_INTERIOR ? 4 : 0), size = take_varint(scrub, &at);
    int64_t most = kind == TABLE_LEAF ? usable - 35 : (usable - 12) * 64 / 255 - 23;
    int64_t least = (usable - 12) * 32 / 255 - 23;
    if (size <= most)
        return;
    if (kind == TABLE_LEAF)
        take_varint(scrub, &at);
    int64_t local = least + (size - least) % room;
    local = local <= most ? local : least;
    if (!holds(scrub, at + local + 4 <= usable))
        return;

    int64_t page = number_at(scrub->page + at + local, 4), left = size - local;
    for (; left > room && read_part(scrub, page, 0, 4, scrub->other); left -= room)
        page = number_at(scrub->other, 4);
    if (read_part(scrub, page, 0, scrub->page_bytes, scrub->other) &&
        holds(scrub, number_at(scrub->other, 4) == 0))
        zero_part(scrub, page, scrub->other, 4 + left, usable);
}

static void scrub_page(struct scrub *scrub, int64_t page)
{
    uint8_t *bytes = scrub->page;
    if (!is_tree_page(scrub, page) || !read_part(scrub, page, 0, scrub->page_bytes, bytes))
        return;
    int kind = bytes[0];
    bool is_leaf = kind == INDEX_LEAF || kind == TABLE_LEAF;
    int64_t pointers = is_leaf ? 8 : 12, cells = number_at(bytes + 3, 2);
    int64_t content = number_at(bytes + 5, 2) ? number_at(bytes + 5, 2) : 1 << 16;
    if (!holds(scrub, is_leaf || kind == INDEX_INTERIOR || kind == TABLE_INTERIOR))
        return;
    zero_part(scrub, page, bytes, pointers + 2 * cells, content);

    int64_t hole = number_at(bytes + 1, 2), floor = content;
    while (hole != 0 && holds(scrub, hole >= floor && hole + 4 <= scrub->usable_bytes)) {
        floor = hole + number_at(bytes + hole + 2, 2);
        zero_part(scrub, page, bytes, hole + 4, floor);
        hole = number_at(bytes + hole, 2);
    }
    for (int64_t i = 0; kind != TABLE_INTERIOR && i < cells && !db_has_failed(scrub->db); i++)
        scrub_overflow(scrub, kind, number_at(bytes + pointers + 2 * i, 2));
}

static int64_t ask(struct db *db, const char *pragma)
{
    return db_scalar(db, db_query(db, pragma, ""), 0);
}

/* Brings all into the file itself. SQLite can move a page's bytes to one that has been scrubbed, so
 * those in the log are noted first. */
static bool empty_log(struct scrub *scrub)
{
    sqlite3_file *log = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(db_connection(scrub->db), "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    int rc = log->pMethods->xFileSize(log, &size);
    for (int64_t at = WAL_HEADER_BYTES; rc == 0 && at + 4 <= size;
         at += FRAME_HEADER_BYTES + scrub->page_bytes) {
        uint8_t page[4];
        rc = log->pMethods->xRead(log, page, sizeof page, at);
        if (rc == 0 && number_at(page, 4) < scrub->next_page)
            g_hash_table_add(scrub->written, GSIZE_TO_POINTER(number_at(page, 4)));
    }
    if (rc != 0)
        db_fail(scrub->db, "its log cannot be read");
    return ask(scrub->db, "PRAGMA wal_checkpoint(TRUNCATE)") == 0 && !db_has_failed(scrub->db);
}

enum scrub_result scrub_step(struct scrub *scrub)
{
    struct db *db = scrub->db;
    if (scrub->next_page == 0) {
        int64_t until_us = clock_steady_us() + SLICE_US;
        while (db_shrink(db, 0) && clock_steady_us() < until_us)
            continue;
        scrub->next_page = ask(db, "PRAGMA freelist_count") == 0 && !db_has_failed(db) ? 2 : 0;
    }
    scrub->page_count = ask(db, "PRAGMA page_count");
    if (db_has_failed(db) || !empty_log(scrub) || !read_part(scrub, 1, RESERVE_AT, 1, scrub->page))
        return SCRUB_BLOCKED;
    if (scrub->next_page == 0)
        return SCRUB_GOES_ON;
    scrub->usable_bytes = scrub->page_bytes - scrub->page[0];

    GHashTableIter written;
    g_hash_table_iter_init(&written, scrub->written);
    for (void *page = NULL; g_hash_table_iter_next(&written, &page, NULL);)
        scrub_page(scrub, (int64_t)GPOINTER_TO_SIZE(page));
    int64_t deadline_us = clock_steady_us() + SLICE_US, page = scrub->next_page;
    do
        scrub_page(scrub, page++);
    while (page <= scrub->page_count && clock_steady_us() < deadline_us);

    /* Or it would write the old bytes back from its cache. */
    sqlite3_db_release_memory(db_connection(db));
    if (db_has_failed(db))
        return SCRUB_BLOCKED;
    g_hash_table_remove_all(scrub->written);
    scrub->next_page = page;
    return page > scrub->page_count ? SCRUB_DONE : SCRUB_GOES_ON;
}

struct scrub *scrub_begin(struct db *db)
{
    struct scrub *scrub = g_new(struct scrub, 1);
    *scrub = (struct scrub){ db, ask(db, "PRAGMA wal_autocheckpoint"),
                             .written = g_hash_table_new(NULL, NULL),
                             .page_bytes = ask(db, "PRAGMA page_size") };
    scrub->page = g_malloc((gsize)scrub->page_bytes);
    scrub->other = g_malloc((gsize)scrub->page_bytes);
    sqlite3_file_control(db_connection(db), "main", SQLITE_FCNTL_FILE_POINTER, &scrub->file);

    /* Until the end, SQLite zeroes the pages that it frees, and its log has all that it writes. */
    db_execute(db, "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0");
    return scrub;
}

void scrub_end(struct scrub *scrub)
{
    if (!scrub)
        return;
    sqlite3 *connection = db_connection(scrub->db);
    sqlite3_exec(connection, "PRAGMA secure_delete = OFF", NULL, NULL, NULL);
    if (scrub->checkpoint_pages > 0)
        sqlite3_wal_autocheckpoint(connection, (int)scrub->checkpoint_pages);
    g_hash_table_unref(scrub->written);
    g_free(scrub->other);
    g_free(scrub->page);
    g_free(scrub);
}
