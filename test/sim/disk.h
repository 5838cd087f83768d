/* Each host's disk, in memory. vfs.c puts SQLite on it. */
#ifndef SIM_DISK_H
#define SIM_DISK_H

#include "image.h"
#include "world.h"

#define STORE_PATH "/sim/retryd.db"

enum { SHARED_REGIONS_MAX = 16 };

/* Reference-counted, with g_rc_box: one that is deleted lives on for those who have it open. */
struct file {
    char *name;
    uint64_t inode;
    struct image bytes;
    struct image durable; /* What is sure to outlast a power cut. */
    int mappers;          /* The index of the WAL, which goes with its last user. */
    void *regions[SHARED_REGIONS_MAX];
};

struct disk {
    GPtrArray *files, *backup;
    uint64_t boot;
    enum { DISK_WORKS, DISK_FULL, DISK_FAILS } state;
    bool is_damaged;     /* The store has damage that retryd may not have met yet. */
    bool may_be_corrupt; /* It has ever had damage or a power cut. */
};

void disks_begin(void);
void disks_end(void);
void vfs_install(void);
void sqlite_memory_install(void);

struct disk *disk_of(const struct host *host);
struct file *disk_find(const struct disk *disk, const char *name);
struct file *disk_create(struct disk *disk, const char *name);
void file_release(void *file);
void file_write(struct file *file, struct slice data, size_t offset);
void file_sync(struct file *file);

/* What faults do. */
void disk_wipe(struct disk *disk);
void disk_cut_power(struct disk *disk);
void disk_damage(struct disk *disk);
void disk_back_up(struct disk *disk);
void disk_restore(struct disk *disk);

#endif
