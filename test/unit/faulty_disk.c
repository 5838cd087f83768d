#include "faulty_disk.h"

#include <glib.h>
#include <sqlite3.h>

#include "base/error.h"

/* The real VFS has one table of methods for databases and another for their logs. */
static struct methods {
    sqlite3_io_methods faulty;
    const sqlite3_io_methods *real;
} tables[2];

static sqlite3_vfs *real_vfs;

static struct {
    int countdown, code;
    bool lasts, has_fired;
} fault;

static bool fails_now(void)
{
    if (fault.countdown > 0 && --fault.countdown == 0) {
        fault.has_fired = true;
        return true;
    }
    return fault.has_fired && fault.lasts;
}

static const sqlite3_io_methods *real_methods(const sqlite3_file *file)
{
    return ((const struct methods *)file->pMethods)->real;
}

static int on_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    if (!fails_now())
        return real_methods(file)->xWrite(file, bytes, size, offset);

    /* A full disk takes what still fits. */
    if (fault.code == SQLITE_FULL)
        real_methods(file)->xWrite(file, bytes, size / 2, offset);
    return fault.code;
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return fails_now() ? fault.code : real_methods(file)->xTruncate(file, size);
}

static int on_sync(sqlite3_file *file, int flags)
{
    return fails_now() ? fault.code : SQLITE_OK;
}

static int on_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                   int *out_flags)
{
    int rc = real_vfs->xOpen(real_vfs, name, file, flags, out_flags);
    if (rc != SQLITE_OK)
        return rc;

    struct methods *table = tables;
    while (table->real && table->real != file->pMethods)
        INVARIANT(++table < tables + G_N_ELEMENTS(tables));
    *table = (struct methods){ *file->pMethods, file->pMethods };
    table->faulty.xWrite = on_write;
    table->faulty.xTruncate = on_truncate;
    table->faulty.xSync = on_sync;
    file->pMethods = &table->faulty;
    return SQLITE_OK;
}

void faulty_disk_install(void)
{
    static sqlite3_vfs vfs;
    real_vfs = sqlite3_vfs_find("unix");
    vfs = *real_vfs;
    vfs.zName = "faulty";
    vfs.xOpen = on_open;
    INVARIANT(sqlite3_vfs_register(&vfs, 1) == SQLITE_OK);
}

void faulty_disk_fail(int nth, int code, bool lasts)
{
    fault.countdown = nth;
    fault.code = code;
    fault.lasts = lasts;
    fault.has_fired = false;
}

bool faulty_disk_mend(void)
{
    bool has_fired = fault.has_fired;
    faulty_disk_fail(0, SQLITE_OK, false);
    return has_fired;
}
