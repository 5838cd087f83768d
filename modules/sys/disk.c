/* io/disk.h on Linux. */
#include "io/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "io/loop.h"

struct disk_file {
    int fd;
};

struct disk_file *disk_lock(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_format(err, "store %s: %s; [store] path must be in a folder that retryd can write to",
                     path, g_strerror(errno));
        return NULL;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return g_memdup2(&(struct disk_file){ fd }, sizeof(struct disk_file));

    if (errno == EWOULDBLOCK)
        error_format(err, "store %s is in use by another retryd; give each its own [store] path",
                     path);
    else
        error_format(err, "store %s: cannot lock it: %s", path, g_strerror(errno));
    close(fd);
    return NULL;
}

void disk_unlock(struct disk_file *file)
{
    if (file)
        close(file->fd);
    g_free(file);
}

struct disk_space disk_space(const struct disk_file *file)
{
    struct statvfs disk;
    if (fstatvfs(file->fd, &disk) != 0 || disk.f_blocks == 0)
        return (struct disk_space){ INT64_MAX, INT64_MAX };
    return (struct disk_space){ (int64_t)(disk.f_blocks * disk.f_frsize),
                                (int64_t)(disk.f_bavail * disk.f_frsize) };
}

int64_t disk_mark(const struct disk_file *file)
{
    /* What cannot be told from a power cut counts as one. */
    g_autofree char *boot_id = NULL;
    struct statx status = { 0 };
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL) ||
        statx(file->fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
        return random_id();

    g_autofree char *identity =
        g_strdup_printf("%u:%u %llu %lld.%u", status.stx_dev_major, status.stx_dev_minor,
                        status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return (int64_t)slice_crc32(0, slice_of(boot_id)) << 31 ^ slice_crc32(0, slice_of(identity)) ^
           INT64_MIN;
}

void disk_move(const char *from, const char *to)
{
    if (rename(from, to) != 0 && errno != ENOENT)
        log_error("cannot move %s: %s", from, g_strerror(errno));
}

void disk_remove(const char *path)
{
    if (unlink(path) != 0 && errno != ENOENT)
        log_error("cannot delete %s: %s", path, g_strerror(errno));
}
