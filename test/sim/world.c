#include "world.h"

#define EPOCH_MS INT64_C(1800000000000)

struct world world;

static uint64_t state;
static GPtrArray *blocks, *lists;

void world_begin(uint64_t seed)
{
    state = seed;
    blocks = g_ptr_array_new_with_free_func(g_free);
    lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    world = (struct world){ 0 };
    world.tick_us = one_in(5) ? 150 : 2;
    world.latency_ms = one_in(4) ? 40 : 3;
    world.is_gentle = one_in(4);
    world.has_small_stores = one_in(10);
    world.has_rate = one_in(4);
    world.host_count = one_in(10) ? 1 : (int)between(2, HOSTS_MAX);
    EACH (host) {
        host->index = (int)(host - world.hosts);
        host->boot_us = MS(between(1, DAY_MS));
        g_snprintf(host->name, sizeof host->name, "node%d", host->index);
    }
}

void world_end(void)
{
    g_ptr_array_unref(lists);
    g_ptr_array_unref(blocks);
}

static void *kept(void *block)
{
    g_ptr_array_add(blocks, block);
    return block;
}

void *keep(size_t size)
{
    return kept(g_malloc0(MAX(size, 1)));
}

struct slice keep_slice(struct slice slice)
{
    if (slice.data)
        slice.data = memcpy(keep(slice.size + 1), slice.data, slice.size);
    return slice;
}

const char *keep_text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return kept(text);
}

GPtrArray *keep_list(void)
{
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_add(lists, list);
    return list;
}

/* SplitMix64. */
uint64_t chance(void)
{
    uint64_t bits = state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int64_t between(int64_t least, int64_t most)
{
    return least + (int64_t)(chance() % (uint64_t)(most - least + 1));
}

bool one_in(int64_t count)
{
    return between(1, count) == 1;
}

int64_t latency_us(void)
{
    return between(200, MS(world.latency_ms));
}

int64_t wall_ms(void)
{
    return EPOCH_MS + world.now_us / 1000;
}

bool takes_effect(void)
{
    struct host *host = world.host;
    if (host->fuse > 0 && --host->fuse == 0)
        host->is_dead = true;
    return !host->is_dead;
}
