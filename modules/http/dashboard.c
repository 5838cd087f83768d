#include "http/server.h"

const struct route dashboard_routes[] = { { NULL } };
