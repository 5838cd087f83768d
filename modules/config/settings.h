/* The text of the configuration, from the ini file and the environment, before it has meaning. */
#ifndef CONFIG_SETTINGS_H
#define CONFIG_SETTINGS_H

#include <stdbool.h>

#include "base/error.h"

enum { SETTINGS_FILE_MAX = 1 << 20, SETTINGS_KEYS_MAX = 6000 };

struct setting {
    char *section; /* In lower case: "retry", "target". */
    char *name;    /* What follows the colon in [target:NAME], or NULL. */
    char *key;     /* In lower case. */
    char *value;
    char *origin; /* "FILE:LINE", or the variable's name. */
};

/* An array of struct setting, which it owns. */
GPtrArray *settings_new(void);

/* Sets a key, replacing its earlier value. */
void settings_put(GPtrArray *settings, const char *section, const char *name, const char *key,
                  const char *value, const char *origin);

const struct setting *settings_find(const GPtrArray *settings, const char *section,
                                    const char *name, const char *key);

/* Adds the settings of an ini file's contents; `path` only names it in errors. */
MUST_CHECK int settings_parse_ini(GPtrArray *settings, const char *path, const char *contents,
                                  size_t size, struct error *err);

MUST_CHECK int settings_read_ini(GPtrArray *settings, const char *path, struct error *err);

/* Whether a key's value must never be shown. Such a value is taken exactly as it stands. */
bool settings_is_secret(const char *key);

/* "[retry]" or "[target:orders]", for the caller to free. */
char *settings_heading(const char *section, const char *name);

/* Puts "ORIGIN: [SECTION] KEY" in front of an error, and returns -1. */
int settings_blame(const struct setting *setting, struct error *err);

/* Returns the contents of a file of at most SETTINGS_FILE_MAX bytes, or NULL. */
GString *settings_read_file(const char *path, struct error *err);

/* Returns the one word that a file holds, for the caller to free, or NULL. */
char *settings_read_token(const char *path, struct error *err);

#endif
