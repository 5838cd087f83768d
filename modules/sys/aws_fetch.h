/* Gets AWS credentials from their source, without holding up the loop. */
#ifndef SYS_AWS_FETCH_H
#define SYS_AWS_FETCH_H

#include "sys/aws_source.h"

struct aws_fetch;

/* Takes over the credentials, which have not expired. If there are none, `problem` says why. */
typedef void aws_fetch_done(struct aws_credentials credentials, const char *problem);

/* Calls `done` once, on a later turn. The fetch is gone by then. */
struct aws_fetch *aws_fetch_begin(const char *cluster_region, aws_fetch_done *done);

void aws_fetch_cancel(struct aws_fetch *fetch);

#endif
