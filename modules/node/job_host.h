/* Answers what jobs ask about the waiting records' side. */
#ifndef NODE_JOB_HOST_H
#define NODE_JOB_HOST_H

#include "dead/job.h"
#include "node/parts.h"

struct job_host job_host_of(struct node *node);

#endif
