/* Every ini key outside [kafka], as one table. It drives parsing, defaults and `retryd check`. */
#ifndef CONFIG_OPTIONS_H
#define CONFIG_OPTIONS_H

#include "base/topic_name.h"
#include "config/values.h"

struct option;

struct option_type {
    int (*parse)(const struct option *option, const char *text, void *field, struct error *err);
    void (*clear)(void *field); /* NULL if the field owns nothing. */
};

struct option {
    const char *section;
    const char *key;
    const struct option_type *type;
    size_t offset;            /* In struct config, or in the struct of a named section. */
    const char *default_text; /* NULL: none. PREFIX stands for [retry] prefix. */
    int64_t min, max;
    const char *const *choices;
};

/* Ends with a row without a section. */
extern const struct option options[];

#endif
