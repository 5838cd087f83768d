#include "disk.h"

#include "history.h"
#include "io/disk.h"

enum { SECTOR_BYTES = 512, BLOCK_BYTES = 4096, PAGE_BYTES = 16384 };

#define DISK_BYTES (INT64_C(1) << 32)

struct disk_file {
    struct file *file;
};

static struct disk disks[HOSTS_MAX];

static void clear_file(void *pointer)
{
    struct file *file = pointer;
    g_free(file->name);
    image_clear(&file->bytes);
    image_clear(&file->durable);
}

void file_release(void *file)
{
    g_rc_box_release_full(file, clear_file);
}

void disks_begin(void)
{
    for (int i = 0; i < HOSTS_MAX; i++)
        disks[i] = (struct disk){ g_ptr_array_new_with_free_func(file_release),
                                  g_ptr_array_new_with_free_func(file_release) };
}

void disks_end(void)
{
    for (int i = 0; i < HOSTS_MAX; i++) {
        g_ptr_array_unref(disks[i].files);
        g_ptr_array_unref(disks[i].backup);
    }
}

struct disk *disk_of(const struct host *host)
{
    return &disks[host->index];
}

struct file *disk_find(const struct disk *disk, const char *name)
{
    for (guint i = 0; i < disk->files->len; i++) {
        struct file *file = disk->files->pdata[i];
        if (g_str_equal(file->name, name))
            return file;
    }
    return NULL;
}

static struct file *add_file(GPtrArray *files, const char *name)
{
    struct file *file = g_rc_box_new0(struct file);
    *file = (struct file){ g_strdup(name), chance() };
    g_ptr_array_add(files, file);
    return file;
}

struct file *disk_create(struct disk *disk, const char *name)
{
    struct file *file = disk_find(disk, name);
    return file ? file : add_file(disk->files, name);
}

void file_write(struct file *file, struct slice data, size_t offset)
{
    history_mix(offset ^ data.size << 32);
    image_write(&file->bytes, offset, data);

    /* The kernel writes some back by itself, so a power cut can leave any version of a page. */
    if (!world.is_gentle && one_in(8))
        image_write(&file->durable, offset, data);
}

void file_sync(struct file *file)
{
    image_assign(&file->durable, &file->bytes);
}

void disk_wipe(struct disk *disk)
{
    g_ptr_array_set_size(disk->files, 0);
}

static void tear(struct file *file)
{
    int64_t lost_percent = one_in(3) ? 100 : one_in(2) ? 30 : 3;
    size_t unit = one_in(3) ? SECTOR_BYTES : one_in(2) ? BLOCK_BYTES : PAGE_BYTES;
    if (one_in(2))
        image_resize(&file->durable, file->bytes.size);
    size_t size = MIN(file->bytes.size, file->durable.size);
    for (size_t at = 0; at < size; at += unit) {
        if (between(1, 100) <= lost_percent)
            continue;
        char bytes[PAGE_BYTES];
        image_read(&file->bytes, at, bytes, unit);
        image_write(&file->durable, at, (struct slice){ bytes, MIN(unit, size - at) });
    }
    image_assign(&file->bytes, &file->durable);
}

void disk_cut_power(struct disk *disk)
{
    disk->boot++;
    disk->may_be_corrupt = true;
    for (guint i = 0; i < disk->files->len; i++)
        tear(disk->files->pdata[i]);
}

static void scramble(struct image *image, size_t from, size_t size)
{
    uint64_t noise[PAGE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
        noise[i] = chance();
    image_write(image, from, (struct slice){ (char *)noise, size });
}

static void alter_payloads(struct image *image)
{
    g_autofree char *bytes = g_malloc(image->size);
    image_read(image, 0, bytes, image->size);
    const char *end = bytes + image->size;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), "value of", 8)); at++)
        image_write(image, (size_t)(at - bytes), slice_of("V"));
}

void disk_damage(struct disk *disk)
{
    static const char *const kinds[] = { "the header", "pages", "the length", "payloads" };
    struct file *file = disk_find(disk, STORE_PATH);
    if (!file || file->bytes.size == 0)
        return;
    disk->is_damaged = disk->may_be_corrupt = true;
    struct image *bytes = &file->bytes;
    int64_t kind = between(0, 3);
    TELL("damage to %s", kinds[kind]);
    if (kind == 0) {
        scramble(bytes, 0, 100);
    } else if (kind == 1) {
        for (size_t page = (size_t)between(1, 3); page * PAGE_BYTES < bytes->size; page += 3)
            scramble(bytes, page * PAGE_BYTES, PAGE_BYTES);
    } else if (kind == 2) {
        image_resize(bytes, bytes->size / 2);
    } else {
        alter_payloads(bytes);
    }
    file_sync(file);
}

static void copy_files(GPtrArray *to, const GPtrArray *from)
{
    g_ptr_array_set_size(to, 0);
    for (guint i = 0; i < from->len; i++) {
        const struct file *file = from->pdata[i];
        struct file *copy = add_file(to, file->name);
        image_assign(&copy->bytes, &file->bytes);
        file_sync(copy);
    }
}

void disk_back_up(struct disk *disk)
{
    if (!disk->is_damaged)
        copy_files(disk->backup, disk->files);
}

void disk_restore(struct disk *disk)
{
    copy_files(disk->files, disk->backup);
    disk->is_damaged = false;
}

/* ---- io/disk.h ---- */

struct disk_file *disk_lock(const char *path, struct error *err)
{
    struct disk *disk = disk_of(world.host);
    if (world.host->is_dead) {
        error_format(err, "killed");
        return NULL;
    }
    if (!disk_find(disk, path) && g_str_equal(path, STORE_PATH))
        disk->is_damaged = false;
    struct disk_file *lock = g_new(struct disk_file, 1);
    lock->file = g_rc_box_acquire(disk_create(disk, path));
    return lock;
}

void disk_unlock(struct disk_file *file)
{
    if (file)
        file_release(file->file);
    g_free(file);
}

struct disk_space disk_space(const struct disk_file *file)
{
    bool is_full = disk_of(world.host)->state == DISK_FULL;
    return (struct disk_space){ DISK_BYTES, is_full ? 0 : DISK_BYTES / 2 };
}

int64_t disk_mark(const struct disk_file *file)
{
    return (int64_t)((file->file->inode + disk_of(world.host)->boot) | UINT64_C(1) << 63);
}

void disk_move(const char *from, const char *to)
{
    struct disk *disk = disk_of(world.host);
    struct file *file = disk_find(disk, from);
    if (!file || !takes_effect())
        return;
    g_ptr_array_remove(disk->files, disk_find(disk, to));
    g_free(file->name);
    file->name = g_strdup(to);
}

void disk_remove(const char *path)
{
    struct disk *disk = disk_of(world.host);
    if (takes_effect())
        g_ptr_array_remove(disk->files, disk_find(disk, path));
}
