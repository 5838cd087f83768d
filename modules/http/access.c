#include "http/access.h"

enum { TOKEN_MIN = 16, TOKEN_MAX = 512, WHO_MAX = 64 };

struct token {
    enum role role;
    char name[WHO_MAX + 1];
};

/* Looking a digest up tells nothing, by its timing, about the tokens. */
static char *digest(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

/* Ends the first word of `text`, and returns what follows it. */
static char *split_word(char *text)
{
    char *rest = text + strcspn(text, " \t");
    if (*rest)
        *rest++ = '\0';
    return g_strchug(rest);
}

static int add_token(GHashTable *tokens, char *line, struct error *err)
{
    char *secret = split_word(line);
    char *name = split_word(secret);
    bool is_admin = g_ascii_strcasecmp(line, "admin") == 0;
    if (!g_str_is_ascii(line) || !g_str_is_ascii(secret))
        return FAIL(err, "the role and the token must be ASCII; look for a no-break space");
    if (!is_admin && g_ascii_strcasecmp(line, "read") != 0)
        return FAIL(err, "write \"read TOKEN NAME\" or \"admin TOKEN NAME\"");
    if (strlen(secret) < TOKEN_MIN || strlen(secret) > TOKEN_MAX)
        return FAIL(err, "a token has %d to %d ASCII characters; openssl rand -hex 24 makes one",
                    TOKEN_MIN, TOKEN_MAX);
    if (g_regex_match_simple("^[\"']?(\\$[{(]|\\$[A-Z_]+$|\\{\\{)", secret, G_REGEX_RAW, 0))
        return FAIL(err, "the token is a variable that nothing has filled in; put in its value");

    struct token *token = g_new(struct token, 1);
    token->role = is_admin ? ROLE_ADMIN : ROLE_READ;
    if (!*name || *name == '#')
        name = is_admin ? "admin" : "read";
    g_snprintf(token->name, sizeof token->name, "%.*s",
               SLICE_ARGS(slice_cut(slice_of(name), WHO_MAX)));
    if (!g_hash_table_insert(tokens, digest(secret), token))
        return FAIL(err, "this token is on an earlier line too; keep one");
    return 0;
}

static int read_tokens(GHashTable *tokens, const char *path, struct error *err)
{
    g_autoptr(GString) contents = settings_read_file(path, err);
    if (!contents)
        return -1;
    if (!slice_is_text(slice_of_string(contents)))
        return FAIL(err, "%s is not UTF-8 text; save it as that", path);
    g_string_replace(contents, "\xEF\xBB\xBF", "", 0);
    g_string_replace(contents, "\r\n", "\n", 0);

    g_auto(GStrv) lines = g_strsplit_set(contents->str, "\r\n", -1);
    for (int i = 0; lines[i]; i++) {
        char *line = g_strstrip(lines[i]);
        if (*line && *line != '#' && *line != ';' && add_token(tokens, line, err) != 0) {
            error_wrap(err, "%s:%d", path, i + 1);
            return -1;
        }
    }
    if (g_hash_table_size(tokens) == 0)
        return FAIL(err, "%s has no token; add a line \"admin TOKEN NAME\"", path);
    return 0;
}

int access_load(struct access *access, const struct config *config, struct error *err)
{
    if (!config->token_file)
        return 0;
    g_autoptr(GHashTable) tokens = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (read_tokens(tokens, config->token_file, err) != 0)
        return settings_blame(settings_find(config->settings, "http", NULL, "token_file"), err);
    access_clear(access);
    access->tokens = g_steal_pointer(&tokens);
    return 0;
}

void access_clear(struct access *access)
{
    g_clear_pointer(&access->tokens, g_hash_table_unref);
}

enum role access_identify(const struct access *access, const struct credentials *credentials,
                          char **who)
{
    if (!access->tokens) {
        const char *user = credentials->user && *credentials->user ? credentials->user : "local";
        *who = slice_to_text(slice_cut(slice_of(user), WHO_MAX));
        return ROLE_ADMIN;
    }

    const struct token *token = NULL;
    const char *header = credentials->authorization;
    if (header && g_ascii_strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0) {
        g_autofree char *secret = g_strstrip(g_strdup(header + strlen("Bearer ")));
        g_autofree char *key = digest(secret);
        token = g_hash_table_lookup(access->tokens, key);
    }
    *who = g_strdup(token ? token->name : "");
    return token ? token->role : ROLE_NONE;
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
    if (!access->tokens)
        return "the Host header must be localhost or an IP address; to use a name, set [http] "
               "token_file";
    if (role == ROLE_NONE && !is_page && credentials->accept_language)
        return "a browser needs a token for this; send Authorization: Bearer TOKEN";
    return NULL;
}
