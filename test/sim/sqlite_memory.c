/* Every start of a node parses its schema and statements anew, in many small allocations, which are
 * slow under ASan. So those are recycled. Pages and payloads stay where ASan watches them. */
#include <sqlite3.h>

#include "disk.h"

enum { STEP_BYTES = 32, SMALL_BYTES = 256 };

struct prefix {
    int64_t size;
    struct prefix *next_spare;
};

static struct prefix *spares[SMALL_BYTES / STEP_BYTES + 1];

static int round_up(int size)
{
    int step = size <= SMALL_BYTES ? STEP_BYTES : 8;
    return (size + step - 1) / step * step;
}

static void *allocate(int size)
{
    size = round_up(size);
    struct prefix *block = size <= SMALL_BYTES ? spares[size / STEP_BYTES] : NULL;
    if (block)
        spares[size / STEP_BYTES] = block->next_spare;
    else
        block = g_malloc(sizeof *block + (size_t)size);
    *block = (struct prefix){ size };
    return block + 1;
}

static int size_of(void *memory)
{
    return (int)((struct prefix *)memory - 1)->size;
}

static void release(void *memory)
{
    struct prefix *block = (struct prefix *)memory - 1;
    if (block->size > SMALL_BYTES) {
        g_free(block);
        return;
    }
    block->next_spare = spares[block->size / STEP_BYTES];
    spares[block->size / STEP_BYTES] = block;
}

static void *resize(void *memory, int size)
{
    void *fresh = memcpy(allocate(size), memory, (size_t)MIN(size, size_of(memory)));
    release(memory);
    return fresh;
}

static int begin(void *context)
{
    return SQLITE_OK;
}

void sqlite_memory_install(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);
    sqlite3_config(SQLITE_CONFIG_MALLOC,
                   &(sqlite3_mem_methods){ allocate, release, resize, size_of, round_up, begin });
}
