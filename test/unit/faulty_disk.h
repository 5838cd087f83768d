/* An SQLite VFS that passes everything on to the real one, until it is told to fail. */
#ifndef TEST_FAULTY_DISK_H
#define TEST_FAULTY_DISK_H

#include <stdbool.h>

/* Makes it the default VFS. Syncs can fail, but otherwise do nothing, which keeps sweeps quick. */
void faulty_disk_install(void);

/* Lets nth - 1 writes, syncs and truncations through, and answers the next with `code`. If the
 * fault lasts, so are all that follow. */
void faulty_disk_fail(int nth, int code, bool lasts);

/* Mends the disk. Returns whether anything had failed. */
bool faulty_disk_mend(void);

#endif
