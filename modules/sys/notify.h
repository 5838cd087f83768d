/* Tells systemd how the service is. Under any other parent these do nothing. */
#ifndef SYS_NOTIFY_H
#define SYS_NOTIFY_H

#include <stdint.h>

/* `state` is as for sd_notify(3): "READY=1", "WATCHDOG=1", "STOPPING=1", "STATUS=...". */
void notify_send(const char *state);

/* Says that a reload has begun. "READY=1" ends it, whether it worked or not. */
void notify_reloading(void);

/* How long systemd waits for "WATCHDOG=1" before it ends the service, or 0 if it does not watch. */
int64_t notify_watchdog_ms(void);

#endif
