/* The place of the store: access, file system and space. The store itself is never opened. */
#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "doctor/exam.h"

#define SPACE_NEEDED_BYTES (64 * MIB)

/* By the f_type of statfs(2). <linux/magic.h> lacks some, depending on its age. */
static const struct {
    uint32_t type;
    const char *name;
} network_file_systems[] = {
    { NFS_SUPER_MAGIC, "NFS" },
    { SMB_SUPER_MAGIC, "SMB" },
    { 0xFF534D42, "SMB" },
    { 0xFE534D42, "SMB" },
    { V9FS_MAGIC, "9P" },
    { 0x00C36400, "CephFS" },
    { AFS_SUPER_MAGIC, "AFS" },
    { AFS_FS_MAGIC, "AFS" },
    { CODA_SUPER_MAGIC, "Coda" },
    { 0x0BD00BD0, "Lustre" },
    { OCFS2_SUPER_MAGIC, "OCFS2" },
    { 0x01161970, "GFS2" },
    { 0x47504653, "IBM Storage Scale" },
};

enum { FUSE_TYPE = 0x65735546 };

static void check_file_system(struct exam *exam, const char *folder, uint32_t type)
{
    static const char mend[] = "set [store] path to a file on a local disk; an empty one will do, "
                               "because the store is rebuilt from Kafka";
    for (size_t i = 0; i < G_N_ELEMENTS(network_file_systems); i++) {
        if (network_file_systems[i].type == type) {
            report_add(exam->report, VERDICT_FAIL, "store",
                       "%s is on a network file system (%s), where SQLite's log does not work",
                       folder, network_file_systems[i].name);
            report_mend(exam->report, "%s", mend);
            return;
        }
    }
    if (type == FUSE_TYPE) {
        report_add(exam->report, VERDICT_WARN, "store",
                   "%s is on FUSE; if that is a network file system, SQLite's log does not work",
                   folder);
        report_mend(exam->report, "%s", mend);
    } else if (type == TMPFS_MAGIC) {
        report_add(exam->report, VERDICT_NOTE, "store",
                   "%s is in memory (tmpfs), so the store counts against a memory limit", folder);
        report_mend(exam->report, "leave room for [store] max_size in that limit, or use a disk");
    }
}

static void check_space(struct exam *exam, const char *folder, int64_t free_bytes,
                        int64_t file_bytes)
{
    int64_t max_bytes = exam->config->store_max_bytes;
    int64_t unit = free_bytes >= 10 * GIB ? GIB : MIB;
    g_autofree char *free = units_format_size(free_bytes / unit * unit);
    g_autofree char *max = units_format_size(max_bytes);
    if (free_bytes + file_bytes >= max_bytes) {
        report_add(exam->report, VERDICT_OK, "disk", "%s has %s free, for a store of up to %s",
                   folder, free, max);
        return;
    }
    bool is_full = free_bytes < SPACE_NEEDED_BYTES;
    report_add(exam->report, is_full ? VERDICT_FAIL : VERDICT_WARN, "disk",
               "%s has %s free, %s [store] max_size, %s", folder, free,
               is_full ? "which is nearly nothing beside" : "so the store can fill it before", max);
    report_mend(exam->report, "free some space, move [store] path, or lower [store] max_size");
}

void check_store(struct exam *exam)
{
    g_autofree char *path = g_canonicalize_filename(exam->config->store_path, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat file = { 0 };
    struct statfs disk;

    /* SQLite makes its log beside the file, so the folder counts even when the file is there. */
    bool exists = stat(path, &file) == 0;
    const char *culprit = access(folder, W_OK | X_OK) != 0 || statfs(folder, &disk) != 0 ? folder
                          : exists && access(path, R_OK | W_OK) != 0                     ? path
                                                                                         : NULL;
    if (culprit || S_ISDIR(file.st_mode)) {
        report_add(exam->report, VERDICT_FAIL, "store", "user %d cannot keep the store in %s: %s",
                   (int)getuid(), culprit ? culprit : path, g_strerror(culprit ? errno : EISDIR));
        report_mend(exam->report, "run doctor as the service's user, and set [store] path to a "
                                  "file in a folder that this user can write to");
        return;
    }

    int troubles = report_troubles(exam->report);
    check_file_system(exam, folder, (uint32_t)disk.f_type);
    if (report_troubles(exam->report) == troubles)
        report_add(exam->report, VERDICT_OK, "store", "%s is local, and user %d can write it", path,
                   (int)getuid());
    check_space(exam, folder, (int64_t)disk.f_bavail * disk.f_frsize, file.st_size);
}
