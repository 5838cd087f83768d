/* `pending show` and `dead show`: one record with its history and its payload. */
#ifndef CLI_SHOW_H
#define CLI_SHOW_H

#include "cli/action.h"

/* Fetches the record that the arguments name from `path`, and prints it. */
MUST_CHECK int show_record(struct invocation *call, const char *path);

#endif
