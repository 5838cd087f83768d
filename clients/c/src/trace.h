/* One call of the handler, as a tracer sees it. */
#ifndef RETRYD_TRACE_H
#define RETRYD_TRACE_H

#include "record.h"

/* Calls handler between the two calls of the trace hook, and leaves its verdict in record. */
void retryd_trace_call(retryd_record *record, retryd_handler *handler, void *opaque);

#endif
