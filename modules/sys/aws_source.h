/* Where AWS credentials come from, by the variables and files that AWS's own tools read.
 *
 * In order: keys in the environment, a web identity (EKS), the shared credentials file, the
 * container's endpoint (ECS, EKS Pod Identity), and the instance's role. The first that is set up
 * is the only one tried, so that a fault never signs retryd in as someone else.
 *
 * This reads small local files, and makes no request. */
#ifndef SYS_AWS_SOURCE_H
#define SYS_AWS_SOURCE_H

#include <stdint.h>

#include "base/error.h"

struct aws_credentials {
    char *key_id, *secret;
    char *session_token; /* Or NULL. */
    int64_t expires_ms;  /* INT64_MAX if that is not known. */
};

enum aws_source_kind { AWS_KEYS, AWS_WEB_IDENTITY, AWS_CONTAINER, AWS_INSTANCE };

struct aws_source {
    enum aws_source_kind kind;
    const char *name;            /* For messages. */
    struct aws_credentials keys; /* Of AWS_KEYS. The others have a request to make: */
    char *url;
    char *header, *form, *ca_file; /* Each may be NULL. */
};

/* AWS_REGION or AWS_DEFAULT_REGION, for the caller to free. NULL if that is no region's name. */
char *aws_region(void);

/* Fills a source that is all zero. Clear it after a failure too. */
MUST_CHECK int aws_source_choose(struct aws_source *source, const char *cluster_region,
                                 struct error *err);

void aws_source_clear(struct aws_source *source);
void aws_credentials_clear(struct aws_credentials *credentials);

#endif
