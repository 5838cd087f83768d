/* GET and PATCH /api/v1/demo. */
#ifndef DEMO_CONTROLS_H
#define DEMO_CONTROLS_H

#include "demo/state.h"
#include "http/request.h"

/* For run_service. A process has one demo. */
const struct endpoint *controls_routes(struct demo *demo);

#endif
