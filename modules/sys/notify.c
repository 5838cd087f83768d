#include "sys/notify.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "io/loop.h"

void notify_send(const char *state)
{
    static int64_t logged_ms;
    int rc = sd_notify(0, state);
    if (rc < 0 && log_is_due(&logged_ms))
        log_warn("cannot reach systemd at $NOTIFY_SOCKET: %s", g_strerror(-rc));
}

void notify_reloading(void)
{
    g_autofree char *state =
        g_strdup_printf("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_steady_us());
    notify_send(state);
}

int64_t notify_watchdog_ms(void)
{
    uint64_t limit_us = 0;
    return sd_watchdog_enabled(0, &limit_us) > 0 ? (int64_t)((limit_us + 999) / 1000) : 0;
}
