#include "image.h"

enum { BLOCK_BYTES = 4096 };

struct image_block {
    int users;
    struct image_block *next_spare;
    char bytes[BLOCK_BYTES];
};

static struct image_block *spares;

static void release(struct image_block *block)
{
    if (block && --block->users == 0) {
        block->next_spare = spares;
        spares = block;
    }
}

static char *make_private(struct image_block **place, bool keeps_bytes)
{
    struct image_block *old = *place;
    if (old && old->users == 1)
        return old->bytes;
    struct image_block *fresh = spares ? spares : g_new0(struct image_block, 1);
    spares = fresh->next_spare;
    fresh->users = 1;
    if (keeps_bytes && old)
        memcpy(fresh->bytes, old->bytes, BLOCK_BYTES);
    else if (keeps_bytes)
        memset(fresh->bytes, 0, BLOCK_BYTES);
    release(old);
    *place = fresh;
    return fresh->bytes;
}

void image_resize(struct image *image, size_t size)
{
    size_t count = (size + BLOCK_BYTES - 1) / BLOCK_BYTES, tail = size % BLOCK_BYTES;
    for (size_t i = count; i * BLOCK_BYTES < image->size; i++)
        release(g_steal_pointer(&image->blocks[i]));
    if (count > image->block_count) {
        image->blocks = g_renew(struct image_block *, image->blocks, 2 * count);
        while (image->block_count < 2 * count)
            image->blocks[image->block_count++] = NULL;
    }
    if (size < image->size && tail > 0)
        memset(make_private(&image->blocks[count - 1], true) + tail, 0, BLOCK_BYTES - tail);
    image->size = size;
}

void image_read(const struct image *image, size_t offset, void *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t index = (offset + done) / BLOCK_BYTES, from = (offset + done) % BLOCK_BYTES;
        part = MIN(size - done, BLOCK_BYTES - from);
        if (index < image->block_count && image->blocks[index])
            memcpy((char *)out + done, image->blocks[index]->bytes + from, part);
        else
            memset((char *)out + done, 0, part);
    }
}

void image_write(struct image *image, size_t offset, struct slice data)
{
    if (offset + data.size > image->size)
        image_resize(image, offset + data.size);
    for (size_t done = 0, part; done < data.size; done += part) {
        size_t index = (offset + done) / BLOCK_BYTES, from = (offset + done) % BLOCK_BYTES;
        part = MIN(data.size - done, BLOCK_BYTES - from);
        memcpy(make_private(&image->blocks[index], part < BLOCK_BYTES) + from, data.data + done,
               part);
    }
}

void image_assign(struct image *to, const struct image *from)
{
    image_clear(to);
    *to = *from;
    to->blocks = g_memdup2(from->blocks, from->block_count * sizeof(struct image_block *));
    for (size_t i = 0; i < to->block_count; i++) {
        if (to->blocks[i])
            to->blocks[i]->users++;
    }
}

void image_clear(struct image *image)
{
    for (size_t i = 0; i < image->block_count; i++)
        release(image->blocks[i]);
    g_free(image->blocks);
    *image = (struct image){ 0 };
}
