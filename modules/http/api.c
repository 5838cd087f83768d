#include "http/server.h"
const struct route status_routes[] = { { NULL } };
const struct route pause_routes[] = { { NULL } };
const struct route pending_routes[] = { { NULL } };
const struct route dead_routes[] = { { NULL } };
const struct route job_routes[] = { { NULL } };
