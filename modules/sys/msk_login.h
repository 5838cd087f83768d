/* Supplies librdkafka's handles with tokens for Amazon MSK. All share one set of credentials.
 *
 * A handle asks when it is made, when four fifths of its token's life are over, and ten seconds
 * after a failure. */
#ifndef SYS_MSK_LOGIN_H
#define SYS_MSK_LOGIN_H

#include <stdbool.h>

struct rd_kafka_s;

/* Gives the handle a token, or the reason why there is none: now, or when credentials have come.
 * `region` is borrowed until then. */
void msk_login_renew(struct rd_kafka_s *handle, const char *region);

/* Call it before a handle goes. */
void msk_login_forget(struct rd_kafka_s *handle);

/* Whether a handle waits for credentials. That ends within seconds. */
bool msk_login_is_waiting(void);

#endif
