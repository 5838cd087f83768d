/* Who may read and who may change: tokens, a sign-in proxy, and the guards against other origins'
 * web pages. */
#ifndef HTTP_ACCESS_H
#define HTTP_ACCESS_H

#include "config/config.h"
#include "http/grants.h"

/* Starts zeroed. */
struct access {
    struct grants *grants; /* NULL without [http] token_file. */
};

/* Reads [http] token_file. On failure nothing changes. */
MUST_CHECK int access_load(struct access *access, const struct config *config, struct error *err);
void access_clear(struct access *access);

/* A request's headers; NULL for one that is absent. */
struct credentials {
    const char *authorization, *user, *host, *origin, *fetch_site, *accept_language;
    const char *proxy_user, *proxy_groups; /* Only if it comes from [http] proxy. */
};

bool access_is_proxy(const struct config *config, const struct sockaddr *peer);

/* The name and the scope are for the caller to free. */
struct caller {
    enum role role;
    char *name;
    json_t *scope; /* As in a grant, or NULL. */
    bool hides_payloads;
    bool is_signed_in; /* The proxy has named a user, who may yet have no role. */
};

struct caller access_identify(const struct access *access, const struct credentials *credentials);

/* Why a request must be taken for the work of another origin's page, or NULL. `is_page`: other
 * sites may link to it, and it holds no data. */
const char *access_refusal(const struct access *access, const struct credentials *credentials,
                           enum role role, bool is_page);

#endif
