/* Which dead letters or waiting records someone means. All that is set must match. */
#ifndef WIRE_FILTER_H
#define WIRE_FILTER_H

#include "base/json.h"
#include "wire/scope.h"

enum { FILTER_TEXT_MAX = 4096 };

/* Borrows from the JSON that it was read from. An absent slice sets no condition. */
struct filter {
    struct slice id, key, request_id; /* Exact. */
    struct slice ref;                 /* A decision_dead_letter_name. */
    struct slice topic, group;        /* Exact. */
    struct slice error;               /* Part of the last error or its cause, in any case. */
    struct slice text;                /* Part of the value, or of its edit. */
    int64_t reason;                   /* -1: any. */
    int64_t cause;                    /* 0: any. */
    int64_t since_ms, until_ms;       /* The time of death; since is included, until is not. */
    struct scope scope;               /* Of the token that asks. */
};

/* Reads an object of strings. An unknown member is an error, and so is an empty one, except for
 * group and key: a misspelt filter must not select everything. */
MUST_CHECK int filter_parse(struct filter *filter, json_t *object, int64_t now_ms,
                            struct error *err);

/* A request that changes something must have a "filter" with a condition, or else say "all". The
 * first checks that, and the second reads the filter too. */
MUST_CHECK int filter_check_selection(const json_t *body, struct error *err);
MUST_CHECK int filter_parse_selection(struct filter *filter, json_t *body, int64_t now_ms,
                                      struct error *err);

/* Tells the objects of two filters apart. NULL is one without conditions. */
uint32_t filter_crc32(const json_t *object);

/* Whether only the wrapper itself can tell: the filter has a key, a request id or a text. */
bool filter_needs_wrapper(const struct filter *filter);

/* A key that is no text is matched as the page lists it, by "base64:" and its digits. For a filter
 * that may mean such a key, the second has no bytes to look for. */
bool filter_accepts_key(const struct filter *filter, struct slice key);
struct slice filter_key_bytes(const struct filter *filter);

/* Checks the id, the key, the request id and the text. */
bool filter_accepts_wrapper(const struct filter *filter, const struct wrapper *wrapper);

static inline bool filter_accepts(struct slice wanted, struct slice actual)
{
    return !wanted.data || slice_equal(wanted, actual);
}

#endif
