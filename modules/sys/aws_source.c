#include "sys/aws_source.h"

#include "config/settings.h"

/* The value without spaces around it, for the caller to free. NULL if that leaves nothing. */
static char *variable(const char *name)
{
    const char *value = g_getenv(name);
    g_autofree char *trimmed = g_strstrip(g_strdup(value ? value : ""));
    return *trimmed ? g_steal_pointer(&trimmed) : NULL;
}

static char *either_variable(const char *first, const char *second)
{
    char *value = variable(first);
    return value ? value : variable(second);
}

static bool variable_is(const char *name, const char *wanted)
{
    g_autofree char *value = variable(name);
    return value && g_ascii_strcasecmp(value, wanted) == 0;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

char *aws_region(void)
{
    g_autofree char *region = either_variable("AWS_REGION", "AWS_DEFAULT_REGION");
    return region && matches("^[a-z]+(-[a-z]+)+-\\d+$", region) ? g_ascii_strdown(region, -1)
                                                                : NULL;
}

/* What each of the following says of its source. */
enum finding { BROKEN = -1, FOUND, NOT_SET_UP };

static enum finding try_environment(struct aws_source *source, struct error *err)
{
    source->name = "the environment";
    source->keys =
        (struct aws_credentials){ variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                                  variable("AWS_SESSION_TOKEN"), INT64_MAX };
    if (!source->keys.key_id != !source->keys.secret)
        return FAIL(err, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
    return source->keys.key_id ? FOUND : NOT_SET_UP;
}

/* A private network has an endpoint for the STS of its own region, which may not be the cluster's.
 */
static char *sts_url(const char *cluster_region)
{
    char *url = either_variable("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL");
    if (url)
        return url;
    g_autofree char *own_region = aws_region();
    const char *region = own_region ? own_region : cluster_region;
    return g_strdup_printf("https://sts.%s.amazonaws.com%s/", region,
                           g_str_has_prefix(region, "cn-") ? ".cn" : "");
}

static enum finding try_web_identity(struct aws_source *source, const char *cluster_region,
                                     struct error *err)
{
    g_autofree char *path = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!path)
        return NOT_SET_UP;
    source->kind = AWS_WEB_IDENTITY;
    source->name = "the web identity";
    g_autofree char *role = variable("AWS_ROLE_ARN");
    if (!role)
        return FAIL(err, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN beside it");
    g_autofree char *token = settings_read_token(path, err);
    if (!token)
        return BROKEN;

    /* The session's name is part of the principal, which must not change on a connection. */
    g_autofree char *session = variable("AWS_ROLE_SESSION_NAME");
    GString *form = g_string_new("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    g_string_append_uri_escaped(form, role, NULL, FALSE);
    g_string_append(form, "&RoleSessionName=");
    g_string_append_uri_escaped(form, session ? session : "retryd", NULL, FALSE);
    g_string_append(form, "&WebIdentityToken=");
    g_string_append_uri_escaped(form, token, NULL, FALSE);
    source->form = g_string_free(form, FALSE);
    source->url = sts_url(cluster_region);
    source->ca_file = variable("AWS_CA_BUNDLE");
    return FOUND;
}

/* Takes the profile's keys, and returns whether the file has that profile at all. */
static bool read_profile(const GPtrArray *settings, const char *profile,
                         struct aws_credentials *keys, bool *has_role)
{
    bool is_there = false;
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        g_autofree char *heading = g_strjoin(":", setting->section, setting->name, NULL);
        if (g_ascii_strcasecmp(heading, profile) != 0)
            continue;
        is_there = true;
        *has_role |= g_str_equal(setting->key, "role_arn");
        char **value = g_str_equal(setting->key, "aws_access_key_id")       ? &keys->key_id
                       : g_str_equal(setting->key, "aws_secret_access_key") ? &keys->secret
                       : g_str_equal(setting->key, "aws_session_token")     ? &keys->session_token
                                                                            : NULL;
        if (value && !*value && *setting->value)
            *value = g_strdup(setting->value);
    }
    return is_there;
}

static enum finding try_shared_file(struct aws_source *source, struct error *err)
{
    g_autofree char *profile = variable("AWS_PROFILE");
    g_autofree char *path = variable("AWS_SHARED_CREDENTIALS_FILE");
    g_autofree char *home = variable("HOME");
    bool is_asked_for = profile || path;
    if (!path)
        path = g_build_filename(home ? home : "/", ".aws", "credentials", NULL);
    if (!is_asked_for && !g_file_test(path, G_FILE_TEST_EXISTS))
        return NOT_SET_UP;

    source->name = "the shared credentials file";
    g_autoptr(GPtrArray) settings = settings_new();
    if (settings_read_ini(settings, path, err) != 0)
        return BROKEN;
    const char *name = profile ? profile : "default";
    bool has_role = false;
    source->keys.expires_ms = INT64_MAX;
    if (!read_profile(settings, name, &source->keys, &has_role))
        return profile ? FAIL(err, "%s has no profile [%s]", path, name) : NOT_SET_UP;
    if (has_role || !source->keys.key_id || !source->keys.secret)
        return FAIL(
            err,
            "[%s] in %s must have aws_access_key_id and aws_secret_access_key, and no role_arn",
            name, path);
    return FOUND;
}

/* Credentials travel unencrypted only on this host, or from the agents of ECS and EKS. */
static bool is_safe_for_container(const char *url)
{
    return matches("^(https://|http://(localhost|127(\\.\\d+){3}|\\[::1\\]|169\\.254\\.170\\.23?|"
                   "\\[fd00:ec2::23\\])(:\\d+)?(/|$))",
                   url);
}

static enum finding try_container(struct aws_source *source, struct error *err)
{
    g_autofree char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    source->url = relative ? g_strconcat("http://169.254.170.2", relative, NULL)
                           : variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!source->url)
        return NOT_SET_UP;
    source->kind = AWS_CONTAINER;
    source->name = "the container's endpoint";
    if (!is_safe_for_container(source->url))
        return FAIL(err, relative ? "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must start with /"
                                  : "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or name "
                                    "this host or the agent of ECS or EKS");

    g_autofree char *path = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *token =
        path ? settings_read_token(path, err) : variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (path && !token)
        return BROKEN;
    if (token && strpbrk(token, "\r\n"))
        return FAIL(err, "AWS_CONTAINER_AUTHORIZATION_TOKEN must be one line");
    source->header = token ? g_strconcat("Authorization: ", token, NULL) : NULL;
    return FOUND;
}

static enum finding try_instance(struct aws_source *source)
{
    if (variable_is("AWS_EC2_METADATA_DISABLED", "true"))
        return NOT_SET_UP;
    source->kind = AWS_INSTANCE;
    source->name = "the instance's role (no other source is set up)";
    source->url = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    if (!source->url)
        source->url = g_strdup(variable_is("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "IPv6")
                                   ? "http://[fd00:ec2::254]"
                                   : "http://169.254.169.254");
    if (g_str_has_suffix(source->url, "/"))
        source->url[strlen(source->url) - 1] = '\0';
    return FOUND;
}

int aws_source_choose(struct aws_source *source, const char *cluster_region, struct error *err)
{
    enum finding finding = try_environment(source, err);
    if (finding == NOT_SET_UP) {
        aws_source_clear(source); /* Of a session token that came without keys. */
        finding = try_web_identity(source, cluster_region, err);
    }
    if (finding == NOT_SET_UP)
        finding = try_shared_file(source, err);
    if (finding == NOT_SET_UP)
        finding = try_container(source, err);
    if (finding == NOT_SET_UP)
        finding = try_instance(source);
    if (finding == NOT_SET_UP)
        return FAIL(err,
                    "no AWS credentials: found no AWS_ACCESS_KEY_ID, web identity, shared "
                    "credentials file or container endpoint, and AWS_EC2_METADATA_DISABLED is set");
    if (finding == BROKEN)
        error_wrap(err, "no AWS credentials from %s", source->name);
    return finding == FOUND ? 0 : -1;
}

void aws_credentials_clear(struct aws_credentials *credentials)
{
    g_free(credentials->key_id);
    g_free(credentials->secret);
    g_free(credentials->session_token);
    *credentials = (struct aws_credentials){ 0 };
}

void aws_source_clear(struct aws_source *source)
{
    aws_credentials_clear(&source->keys);
    g_free(source->url);
    g_free(source->header);
    g_free(source->form);
    g_free(source->ca_file);
    *source = (struct aws_source){ 0 };
}
