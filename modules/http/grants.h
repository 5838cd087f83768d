/* [http] token_file: what each token may do, and each user or group of a sign-in proxy. */
#ifndef HTTP_GRANTS_H
#define HTTP_GRANTS_H

#include "base/json.h"

enum { WHO_MAX = 64 };

enum role { ROLE_NONE, ROLE_READ, ROLE_ADMIN };

struct grant {
    enum role role;
    char name[WHO_MAX + 1];
    json_t *scope; /* The members that wire/scope.h reads; empty for no limit. */
    bool hides_payloads;
    char *user, *group; /* At most one, a glob. */
};

struct grants {
    GHashTable *by_token; /* By SHA-256. */
    GPtrArray *signed_in; /* In the file's order. */
    bool has_scopes;
};

/* Returns NULL with err set. */
struct grants *grants_read(const char *path, struct error *err);
void grants_free(struct grants *grants);

/* These return NULL if there is none. The second gives the first that fits; `groups` ends in NULL.
 */
const struct grant *grants_find_token(const struct grants *grants, const char *token);
const struct grant *grants_find_user(const struct grants *grants, const char *user, char **groups);

#endif
