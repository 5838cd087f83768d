/* The bytes of a file. Copies share their blocks until one is written, so they cost little. */
#ifndef SIM_IMAGE_H
#define SIM_IMAGE_H

#include "base/slice.h"

/* Zeroed, it is empty. */
struct image {
    size_t size;
    size_t block_count;
    struct image_block **blocks; /* NULL for one of zeros. */
};

/* What lies past the end reads as zeros. */
void image_read(const struct image *image, size_t offset, void *out, size_t size);
void image_write(struct image *image, size_t offset, struct slice data);
void image_resize(struct image *image, size_t size);
void image_assign(struct image *to, const struct image *from);
void image_clear(struct image *image);

#endif
