/* What retryd_schedule and retryd_cancel publish. No I/O. */
#ifndef RETRYD_SCHEDULE_H
#define RETRYD_SCHEDULE_H

#include "wrapper.h"

/* Each fills in wrapper, for the caller to clear on success. */
int retryd_schedule_make(struct retryd_wrapper *wrapper, const retryd_config *config,
                         const retryd_scheduled *record, int64_t at_ms, struct retryd_bytes id,
                         int64_t now_ms, retryd_error *error);
int retryd_cancel_make(struct retryd_wrapper *wrapper, const retryd_config *config,
                       struct retryd_bytes id, retryd_error *error);

#endif
