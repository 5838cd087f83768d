/* What the store asks of the disk besides SQLite's own reads and writes, which go through its
 * default VFS. */
#ifndef IO_DISK_H
#define IO_DISK_H

#include <stdint.h>

#include "base/error.h"

struct disk_file;

/* Creates the file if need be, for its owner alone, and keeps other processes out. Returns NULL
 * with err set. */
struct disk_file *disk_lock(const char *path, struct error *err);

/* Accepts NULL. */
void disk_unlock(struct disk_file *file);

/* Both are INT64_MAX where the file system does not tell. */
struct disk_space {
    int64_t size_bytes, free_bytes;
};

struct disk_space disk_space(const struct disk_file *file);

/* Stands for this file since the machine last started: it differs after a power cut, and for a
 * copy. Never 0. */
int64_t disk_mark(const struct disk_file *file);

/* These pass over a file that does not exist, and log any other failure. */
void disk_move(const char *from, const char *to);
void disk_remove(const char *path);

#endif
