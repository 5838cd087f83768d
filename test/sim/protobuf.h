/* Just enough of protobuf for the RetryWrapper, so that the checker shares no codec with retryd. */
#ifndef SIM_PROTOBUF_H
#define SIM_PROTOBUF_H

#include "base/slice.h"

/* The fields of proto/retry.proto. */
enum { WRAPPER_ORIGINAL = 1, WRAPPER_ID, WRAPPER_GROUP, WRAPPER_DELAY = 5, WRAPPER_ATTEMPT = 7 };
enum { WRAPPER_REPLAYS = 10, WRAPPER_REASON };
enum { RECORD_TOPIC = 1, RECORD_PARTITION, RECORD_KEY = 5, RECORD_VALUE, RECORD_HEADER };
enum { HEADER_NAME = 1, HEADER_VALUE };
enum { REASON_EXHAUSTED = 1, REASON_MALFORMED = 3, REASON_UNDELIVERABLE = 5 };

void put_number(GString *message, int field, uint64_t number);
void put_bytes(GString *message, int field, struct slice bytes);

/* The last field of that number; 0 or absent if there is none. */
uint64_t get_number(struct slice message, int field);
struct slice get_bytes(struct slice message, int field);

#endif
