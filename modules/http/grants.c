#include "http/grants.h"

#include <fnmatch.h>

#include "config/settings.h"
#include "wire/filter.h"

enum { TOKEN_MIN = 16, TOKEN_MAX = 512 };

#define LIMITS_HELP "write topics=GLOB,GLOB or groups=GLOB,GLOB or payloads=no, after the name"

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

static char *replace_all(const char *pattern, const char *text, const char *with)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, with, 0, NULL);
}

static int add_limit(struct grant *grant, const char *word, struct error *err)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    g_autofree char *key = g_ascii_strdown(parts[0], -1);
    const char *member = g_str_equal(key, "topics")   ? SCOPE_TOPICS
                         : g_str_equal(key, "groups") ? SCOPE_GROUPS
                                                      : NULL;
    struct slice value = slice_unquote(slice_of(parts[1]));
    if (!parts[1] || (!member && !g_str_equal(key, "payloads")))
        return FAIL(err, "a word that looks like a limit is none; " LIMITS_HELP);
    if (!member) {
        g_autofree char *answer = g_ascii_strdown(value.data, (gssize)value.size);
        bool is_no = g_strv_contains((const char *[]){ "no", "false", "off", NULL }, answer);
        grant->hides_payloads |= is_no;
        return is_no || g_strv_contains((const char *[]){ "yes", "true", "on", NULL }, answer)
                   ? 0
                   : FAIL(err, "payloads is yes or no");
    }

    g_autofree char *globs = slice_to_text(value);
    if (json_object_get(grant->scope, member))
        return FAIL(err, "%s is given twice; put commas between the globs", key);
    if (value.size > FILTER_TEXT_MAX ||
        !g_regex_match_simple("^[^,;=\"']+(,[^,;=\"']+)*$", globs, 0, 0))
        return FAIL(err, "%s needs globs with commas between them, of at most %d bytes in all", key,
                    FILTER_TEXT_MAX);
    return json_object_set_new(grant->scope, member, json_string(globs));
}

/* A limit that was misspelt must not pass for part of the name, and leave the token without it. */
static int read_rest(struct grant *grant, const char *rest, struct error *err)
{
    g_autofree char *bare = replace_all("(^|\\s)#[^=]*$", rest, "");
    g_autoptr(GRegex) first = g_regex_new("\\S+\\s*=|\\b(topic|group)(s\\b|\\s*:)|\\S*payload",
                                          G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start = (int)strlen(bare);
    bool has_limits = g_regex_match(first, bare, 0, &match);
    if (has_limits)
        g_match_info_fetch_pos(match, 0, &start, NULL);
    struct slice name =
        has_limits || !*bare ? slice_trim((struct slice){ bare, (size_t)start }) : slice_of(rest);
    if (name.size == 0 || *name.data == '#')
        name = slice_of(grant->role == ROLE_ADMIN ? "admin" : "read");
    g_snprintf(grant->name, sizeof grant->name, "%.*s", SLICE_ARGS(slice_cut(name, WHO_MAX)));

    g_autofree char *limits = replace_all("\\s*([=,])\\s*", bare + start, "\\1");
    g_auto(GStrv) words = g_regex_split_simple("\\s+", limits, 0, 0);
    for (char **word = words; *word; word++) {
        if (**word && add_limit(grant, *word, err) != 0)
            return -1;
    }
    return 0;
}

static void grant_free(void *pointer)
{
    struct grant *grant = pointer;
    json_decref(grant->scope);
    g_free(grant->user);
    g_free(grant->group);
    g_free(grant);
}

static int check_token(const struct grants *grants, const char *secret, struct error *err)
{
    if (strlen(secret) < TOKEN_MIN || strlen(secret) > TOKEN_MAX)
        return FAIL(err, "a token has %d to %d ASCII characters; openssl rand -hex 24 makes one",
                    TOKEN_MIN, TOKEN_MAX);
    if (g_regex_match_simple("^[\"']?(\\$[{(]|\\$[A-Z_]+$|\\{\\{)", secret, G_REGEX_RAW, 0))
        return FAIL(err, "the token is a variable that nothing has filled in; put in its value");

    /* Anyone could guess it. */
    if (g_regex_match_simple("^(users|groups|topics?|payloads?)[:=]|^(user|group)=", secret,
                             G_REGEX_CASELESS, 0))
        return FAIL(err, "a token, user:NAME or group:NAME must follow the role");
    if (grants_find_token(grants, secret))
        return FAIL(err, "this token is on an earlier line too; keep one");
    return 0;
}

static int add_line(struct grants *grants, char *line, struct error *err)
{
    char *secret = split_word(line);
    char *rest = split_word(secret);
    bool is_admin = g_ascii_strcasecmp(line, "admin") == 0;
    bool is_user = g_ascii_strncasecmp(secret, "user:", strlen("user:")) == 0;
    bool is_group = g_ascii_strncasecmp(secret, "group:", strlen("group:")) == 0;
    if (!g_str_is_ascii(line) || (!is_user && !is_group && !g_str_is_ascii(secret)))
        return FAIL(err, "the role and the token must be ASCII; look for a no-break space");
    if (!is_admin && g_ascii_strcasecmp(line, "read") != 0)
        return FAIL(err, "write \"read TOKEN NAME\" or \"admin TOKEN NAME\"");
    if (!is_user && !is_group && check_token(grants, secret, err) != 0)
        return -1;

    struct grant *grant = g_new(struct grant, 1);
    *grant = (struct grant){ is_admin ? ROLE_ADMIN : ROLE_READ, .scope = json_object() };
    if (is_user || is_group)
        g_ptr_array_add(grants->signed_in, grant);
    else
        g_hash_table_insert(grants->by_token, digest(secret), grant);
    if (read_rest(grant, rest, err) != 0)
        return -1;
    grants->has_scopes |= json_object_size(grant->scope) > 0;
    if (!is_user && !is_group)
        return 0;

    /* "group:Domain Admins" must not let in the group Domain. */
    const char *glob = strchr(secret, ':') + 1;
    *(is_user ? &grant->user : &grant->group) = g_strdup(glob);
    if (!g_regex_match_simple("^[^\\s\"']+$", glob, 0, 0) ||
        !g_str_equal(grant->name, is_admin ? "admin" : "read"))
        return FAIL(err,
                    "only limits may follow user:NAME or group:NAME; write ? for a space in it");
    return 0;
}

static int read_lines(struct grants *grants, const char *path, struct error *err)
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
        if (*line && *line != '#' && *line != ';' && add_line(grants, line, err) != 0) {
            error_wrap(err, "%s:%d", path, i + 1);
            return -1;
        }
    }
    if (g_hash_table_size(grants->by_token) + grants->signed_in->len == 0)
        return FAIL(err, "%s has no token; add a line \"admin TOKEN NAME\"", path);
    return 0;
}

struct grants *grants_read(const char *path, struct error *err)
{
    struct grants *grants = g_new(struct grants, 1);
    *grants = (struct grants){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free, grant_free),
                               g_ptr_array_new_with_free_func(grant_free) };
    if (read_lines(grants, path, err) == 0)
        return grants;
    grants_free(grants);
    return NULL;
}

void grants_free(struct grants *grants)
{
    g_ptr_array_unref(grants->signed_in);
    g_hash_table_unref(grants->by_token);
    g_free(grants);
}

const struct grant *grants_find_token(const struct grants *grants, const char *token)
{
    g_autofree char *key = digest(token);
    return g_hash_table_lookup(grants->by_token, key);
}

const struct grant *grants_find_user(const struct grants *grants, const char *user, char **groups)
{
    for (guint i = 0; i < grants->signed_in->len; i++) {
        const struct grant *grant = grants->signed_in->pdata[i];
        if (grant->user && fnmatch(grant->user, user, 0) == 0)
            return grant;
        for (char **group = groups; grant->group && *group; group++) {
            if (*g_strstrip(*group) && fnmatch(grant->group, *group, 0) == 0)
                return grant;
        }
    }
    return NULL;
}
