/* Preloaded, makes statfs(2) report the type in $STATFS_TYPE and the free bytes in $STATFS_FREE,
 * and puts the wall clock ahead by $CLOCK_AHEAD_S seconds. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <unistd.h>

static long number(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 0) : otherwise;
}

int statfs(const char *file, struct statfs *buf)
{
    if (syscall(SYS_statfs, file, buf) != 0)
        return -1;
    buf->f_type = number("STATFS_TYPE", buf->f_type);
    buf->f_bavail = number("STATFS_FREE", (long)buf->f_bavail * buf->f_frsize) / buf->f_frsize;
    return 0;
}

/* GLib's, where retryd reads the time. librdkafka's timed waits keep the real clock. */
int64_t g_get_real_time(void)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    return (now.tv_sec + number("CLOCK_AHEAD_S", 0)) * 1000000 + now.tv_usec;
}
