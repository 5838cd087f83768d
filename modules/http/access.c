#include "http/access.h"

#include "base/network.h"

int access_load(struct access *access, const struct config *config, struct error *err)
{
    if (!config->token_file)
        return 0;
    struct grants *grants = grants_read(config->token_file, err);
    if (grants && grants->signed_in->len > 0 && !config->proxies) {
        error_format(err, "%s has lines for users or groups, which need [http] proxy",
                     config->token_file);
        g_clear_pointer(&grants, grants_free);
    }
    if (!grants)
        return settings_blame(settings_find(config->settings, "http", NULL, "token_file"), err);
    access_clear(access);
    access->grants = grants;
    return 0;
}

void access_clear(struct access *access)
{
    g_clear_pointer(&access->grants, grants_free);
}

bool access_is_proxy(const struct config *config, const struct sockaddr *peer)
{
    struct network network;
    for (char **text = config->proxies; text && *text; text++) {
        if (network_parse(*text, &network) && network_has(&network, peer))
            return true;
    }
    return false;
}

static const struct grant *find_token(const struct grants *grants, const char *header)
{
    if (!header || g_ascii_strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0)
        return NULL;
    g_autofree char *secret = g_strstrip(g_strdup(header + strlen("Bearer ")));
    return grants_find_token(grants, secret);
}

static char *name_of(const char *user)
{
    return slice_to_text(slice_cut(slice_of(user), WHO_MAX));
}

struct caller access_identify(const struct access *access, const struct credentials *credentials)
{
    const char *user = credentials->user;
    if (!access->grants)
        return (struct caller){ ROLE_ADMIN, name_of(user && *user ? user : "local") };

    /* A proxy may pass on its own kind of bearer token, which is none of ours. */
    const struct grant *grant = find_token(access->grants, credentials->authorization);
    user = credentials->proxy_user;
    bool is_signed_in = !grant && user && *user;
    if (is_signed_in) {
        g_auto(GStrv) groups = g_strsplit(credentials->proxy_groups, ",", -1);
        grant = grants_find_user(access->grants, user, groups);
    }
    struct caller caller = { ROLE_NONE,
                             name_of(is_signed_in ? user
                                     : grant      ? grant->name
                                                  : ""),
                             .is_signed_in = is_signed_in };
    if (grant) {
        caller.role = grant->role;
        caller.scope = json_incref(grant->scope);
        caller.hides_payloads = grant->hides_payloads;
    }
    return caller;
}

/* Whether no DNS server decides what the Host header's name means. */
static bool is_fixed_host(const char *authority)
{
    g_autofree char *uri = g_strconcat("http://", authority, NULL);
    g_autofree char *host = NULL;
    return g_uri_split_network(uri, 0, NULL, &host, NULL, NULL) &&
           (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, "localhost") == 0);
}

static bool is_foreign(const struct credentials *credentials)
{
    /* A browser's own word also holds behind a proxy that rewrites Host. */
    const char *site = credentials->fetch_site;
    if (site)
        return !g_str_equal(site, "same-origin") && !g_str_equal(site, "none");
    if (!credentials->origin)
        return false;
    const char *authority = strstr(credentials->origin, "://");
    return !authority || !credentials->host ||
           g_ascii_strcasecmp(authority + strlen("://"), credentials->host) != 0;
}

const char *access_refusal(const struct access *access, const struct credentials *credentials,
                           enum role role, bool is_page)
{
    if (!is_page && is_foreign(credentials))
        return "requests from another origin's pages are refused";
    if (!credentials->host || is_fixed_host(credentials->host))
        return NULL;

    /* A page can have its own name point here (DNS rebinding). It has no token, so with tokens only
     * the open routes are at stake: a scraper may use a name, and a browser, which always sends
     * Accept-Language, may not. */
    if (!access->grants)
        return "the Host header must be localhost or an IP address; to use a name, set [http] "
               "token_file";
    if (role == ROLE_NONE && !is_page && credentials->accept_language)
        return "a browser needs a token for this; send Authorization: Bearer TOKEN";
    return NULL;
}
