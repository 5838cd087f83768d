/* The commands, and what they share. Each takes its own name as argv[0], and returns the exit
 * status. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdlib.h>

#include "config/config.h"

enum { EXIT_USAGE = 2 };

int run_main(int argc, char **argv);
int check_main(int argc, char **argv);
int topics_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int demo_main(int argc, char **argv);
int status_main(int argc, char **argv);
int pending_main(int argc, char **argv);
int dead_main(int argc, char **argv);
int outages_main(int argc, char **argv);
int blocked_main(int argc, char **argv);
int jobs_main(int argc, char **argv);
int pause_main(int argc, char **argv);
int resume_main(int argc, char **argv);
int rate_main(int argc, char **argv);

/* Writes "retryd: MESSAGE" to standard error, and returns `status`. */
int cli_fail(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes the flags out of argv, and answers --help. `operands` describes what may remain after
 * argv[0]; with NULL nothing may. Returns 0, or EXIT_USAGE having said why. */
MUST_CHECK int cli_parse(const char *operands, const char *summary, const GOptionEntry *flags,
                         int *argc, char ***argv);

/* The GOptionEntry of -c FILE. `path` points to NULL, and then to text for the caller to free. */
#define CLI_CONFIG_FLAG(path)                                                                      \
    {                                                                                              \
        "config", 'c', 0, G_OPTION_ARG_FILENAME, path,                                             \
            "The ini file. RETRYD_SECTION_KEY variables override it, or stand in for it", "FILE"   \
    }

/* Returns the checked configuration for the caller to free, or NULL having said why. `path` is NULL
 * if the environment alone configures it. */
struct config *cli_read_config(const char *path);

/* Both of the above, for a command whose only flag is -c FILE. */
struct config *cli_load_config(const char *summary, int argc, char **argv, char **path);

#endif
