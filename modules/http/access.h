/* Who may read and who may change: tokens, and the guards against other origins' web pages. */
#ifndef HTTP_ACCESS_H
#define HTTP_ACCESS_H

#include "config/config.h"

enum role { ROLE_NONE, ROLE_READ, ROLE_ADMIN };

/* Starts zeroed. */
struct access {
    GHashTable *tokens; /* By SHA-256; NULL without [http] token_file. */
};

/* Reads [http] token_file. On failure nothing changes. */
MUST_CHECK int access_load(struct access *access, const struct config *config, struct error *err);
void access_clear(struct access *access);

/* A request's headers; NULL for one that is absent. */
struct credentials {
    const char *authorization, *user, *host, *origin, *fetch_site, *accept_language;
};

/* Returns the role, and sets `who` to a name for the caller to free. */
enum role access_identify(const struct access *access, const struct credentials *credentials,
                          char **who);

/* Why a request must be taken for the work of another origin's page, or NULL. `is_page`: other
 * sites may link to it, and it holds no data. */
const char *access_refusal(const struct access *access, const struct credentials *credentials,
                           enum role role, bool is_page);

#endif
