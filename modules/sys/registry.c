/* io/registry.h on libcurl. */
#include "io/registry.h"

#include "config/settings.h"
#include "sys/transfers.h"

struct registry {
    const struct registry_config *config;
    struct transfers *transfers;
};

struct registry *registry_open(const struct registry_config *config)
{
    struct registry *registry = g_new(struct registry, 1);
    *registry = (struct registry){ config, transfers_open() };
    return registry;
}

void registry_close(struct registry *registry)
{
    transfers_close(registry->transfers);
    g_free(registry);
}

/* The file is read for each request, since such tokens are replaced every few minutes. */
static int set_token(CURL *curl, const char *path, struct error *err)
{
    g_autofree char *token = settings_read_token(path, err);
    if (!token)
        return -1;
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    return 0;
}

void registry_get(struct registry *registry, const char *path, transfer_done *done, void *context)
{
    const struct registry_config *config = registry->config;
    CURL *curl = transfer_handle_new(config->ca_file);
    struct error problem;
    if (config->token_file && set_token(curl, config->token_file, &problem) != 0) {
        transfers_fail(registry->transfers, curl, &problem, done, context);
        return;
    }

    g_autofree char *url = g_strconcat(config->url, path, NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERNAME, config->username);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, config->password);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, config->certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key_file);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    transfers_start(registry->transfers, curl, done, context);
}
