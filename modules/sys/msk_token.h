/* The token that Amazon MSK takes over OAUTHBEARER: a URL for the action kafka-cluster:Connect,
 * presigned with Signature Version 4. Nobody requests that URL. No I/O. */
#ifndef SYS_MSK_TOKEN_H
#define SYS_MSK_TOKEN_H

#include "sys/aws_source.h"

/* The region in the brokers' names, or else the environment's, for the caller to free; or NULL. */
char *msk_region(const char *brokers);

/* Returns the token for the caller to free, and sets when it ends. */
char *msk_token(const struct aws_credentials *credentials, const char *region, int64_t now_ms,
                int64_t *expires_ms);

#endif
