/* SQLite's default VFS, on the disk of the host that is running. One process has a disk at a time,
 * so locks are always granted. */
#include <sqlite3.h>

#include "disk.h"

struct handle {
    sqlite3_file base;
    struct file *file;
    bool has_mapped;
};

static struct file *file_of(sqlite3_file *handle)
{
    return ((struct handle *)handle)->file;
}

static int close_file(sqlite3_file *handle)
{
    file_release(file_of(handle));
    return SQLITE_OK;
}

static int read_file(sqlite3_file *handle, void *out, int size, sqlite3_int64 offset)
{
    const struct image *bytes = &file_of(handle)->bytes;
    image_read(bytes, (size_t)offset, out, (size_t)size);
    return (size_t)(offset + size) <= bytes->size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_file(sqlite3_file *handle, const void *data, int size, sqlite3_int64 offset)
{
    const struct disk *disk = disk_of(world.host);
    if (!takes_effect() || (disk->state == DISK_FAILS && one_in(4)))
        return SQLITE_IOERR_WRITE;
    if (disk->state == DISK_FULL && (size_t)(offset + size) > file_of(handle)->bytes.size)
        return SQLITE_FULL;
    file_write(file_of(handle), (struct slice){ data, (size_t)size }, (size_t)offset);
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *handle, sqlite3_int64 size)
{
    if (!takes_effect())
        return SQLITE_IOERR_TRUNCATE;
    image_resize(&file_of(handle)->bytes, (size_t)size);
    return SQLITE_OK;
}

static int sync_file(sqlite3_file *handle, int flags)
{
    if (!takes_effect())
        return SQLITE_IOERR_FSYNC;
    file_sync(file_of(handle));
    return SQLITE_OK;
}

static int measure(sqlite3_file *handle, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)file_of(handle)->bytes.size;
    return SQLITE_OK;
}

static int lock(sqlite3_file *handle, int level)
{
    return SQLITE_OK;
}

static int check_lock(sqlite3_file *handle, int *is_held)
{
    *is_held = 0;
    return SQLITE_OK;
}

/* A short history seldom fills the WAL, and a power cut does its harm after a checkpoint. So some
 * histories checkpoint as often as a busy store does, and pass over the store's own pragma. */
static int checkpoint_pages;
static sqlite3 *last_opened;

static int on_connect(sqlite3 *db, char **problem, const void *api)
{
    last_opened = db;
    return SQLITE_OK;
}

static int control(sqlite3_file *handle, int operation, void *argument)
{
    bool is_overruled = operation == SQLITE_FCNTL_PRAGMA && checkpoint_pages > 0 &&
                        g_str_equal(((char **)argument)[1], "wal_autocheckpoint");
    return is_overruled ? sqlite3_wal_autocheckpoint(last_opened, checkpoint_pages)
                        : SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *handle)
{
    return 4096;
}

static int characteristics(sqlite3_file *handle)
{
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static int map(sqlite3_file *base, int region, int size, int extends, void volatile **out)
{
    struct handle *handle = (struct handle *)base;
    struct file *file = handle->file;
    INVARIANT(region < SHARED_REGIONS_MAX);
    file->mappers += !handle->has_mapped;
    handle->has_mapped = true;
    if (!file->regions[region] && extends)
        file->regions[region] = g_malloc0((size_t)size);
    *out = file->regions[region];
    return SQLITE_OK;
}

static int lock_map(sqlite3_file *handle, int offset, int count, int flags)
{
    return SQLITE_OK;
}

static void barrier(sqlite3_file *handle)
{
}

static int unmap(sqlite3_file *base, int deletes)
{
    struct handle *handle = (struct handle *)base;
    handle->file->mappers -= handle->has_mapped;
    handle->has_mapped = false;
    for (int i = 0; i < SHARED_REGIONS_MAX && handle->file->mappers == 0; i++)
        g_free(g_steal_pointer(&handle->file->regions[i]));
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *handle, int flags,
                     int *out_flags)
{
    static const sqlite3_io_methods methods = {
        2,        close_file, read_file,  write_file, truncate_file, sync_file,       measure,
        lock,     lock,       check_lock, control,    sector_size,   characteristics, map,
        lock_map, barrier,    unmap
    };
    INVARIANT(name); /* The store keeps its temporary tables in memory. */
    struct disk *disk = disk_of(world.host);
    struct file *file = disk_find(disk, name);
    if (!file && (flags & SQLITE_OPEN_CREATE) && takes_effect())
        file = disk_create(disk, name);
    handle->pMethods = NULL;
    if (!file)
        return SQLITE_CANTOPEN;
    *(struct handle *)handle = (struct handle){ { &methods }, g_rc_box_acquire(file) };
    if (out_flags)
        *out_flags = flags;
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *vfs, const char *name, int syncs)
{
    struct disk *disk = disk_of(world.host);
    if (!takes_effect())
        return SQLITE_IOERR_DELETE;
    g_ptr_array_remove(disk->files, disk_find(disk, name));
    return SQLITE_OK;
}

static int exists(sqlite3_vfs *vfs, const char *name, int flags, int *out)
{
    const struct file *file = disk_find(disk_of(world.host), name);
    *out = file && file->bytes.size > 0;
    return SQLITE_OK;
}

static int full_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
    g_strlcpy(out, name, (size_t)size);
    return SQLITE_OK;
}

static int randomness(sqlite3_vfs *vfs, int size, char *out)
{
    for (int i = 0; i < size; i++)
        out[i] = (char)chance();
    return size;
}

static int sleep_for(sqlite3_vfs *vfs, int us)
{
    world.now_us += us;
    return us;
}

static int julian_day(sqlite3_vfs *vfs, double *out)
{
    *out = 2440587.5 + (double)wall_ms() / DAY_MS;
    return SQLITE_OK;
}

void vfs_install(void)
{
    static sqlite3_vfs vfs = { .iVersion = 1,
                               .szOsFile = sizeof(struct handle),
                               .mxPathname = 256,
                               .zName = "sim",
                               .xOpen = open_file,
                               .xDelete = delete_file,
                               .xAccess = exists,
                               .xFullPathname = full_name,
                               .xRandomness = randomness,
                               .xSleep = sleep_for,
                               .xCurrentTime = julian_day };
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite_memory_install();
    sqlite3_vfs_register(&vfs, 1);
    sqlite3_auto_extension((void (*)(void))on_connect);
    checkpoint_pages = one_in(3) ? 0 : (int)between(5, 60);

    /* SQLite seeds its generator again, from this history's chance. */
    sqlite3_randomness(0, NULL);
}
