/* The flags of the commands that talk to a running retryd. An action names the sets that it takes.
 */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

enum flag_set {
    FLAGS_FILTER = 1 << 0,      /* What applies to waiting records too. */
    FLAGS_DEAD_FILTER = 1 << 1, /* What applies to dead letters alone. */
    FLAGS_REF = 1 << 2,
    FLAGS_LIMIT = 1 << 3,
    FLAGS_ORDER = 1 << 4,
    FLAGS_SHOW = 1 << 5,
    FLAGS_EDIT = 1 << 6,
    FLAGS_BULK = 1 << 7,
    FLAGS_JOB = 1 << 8,
    FLAGS_TARGET = 1 << 9,
    FLAGS_ALL = 1 << 10,
    FLAGS_GROUP = 1 << 11,
    FLAGS_EXPORT = 1 << 19,
    FLAGS_TOPIC = 1 << 16,
    FLAGS_KEY = 1 << 17,
    FLAGS_IMPORT = 1 << 20,
    FLAGS_ERASE = 1 << 21,
    FLAGS_COMMON = 1 << 12, /* Every action has these. */
};

struct flag {
    const char *name;
    enum flag_set set;
    const char *placeholder; /* NULL for a switch. */
    const char *help;
    char letter;
    enum { FLAG_TEXT, FLAG_BYTES, FLAG_REPEATED_BYTES } kind;
};

/* Ends with a flag that has no name. A filter's name in the API is its flag's, with _ for -. */
extern const struct flag flags[];

#endif
