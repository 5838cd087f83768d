#include "sys/msk_token.h"

#include "base/clock.h"

enum { LIFE_S = 900, SHA256_BYTES = 32 };

char *msk_region(const char *brokers)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("\\.kafka(?:-serverless)?\\.([a-z0-9-]+)\\.amazonaws\\.com\\b",
                             brokers, G_REGEX_RAW | G_REGEX_CASELESS, 0);
    return g_strv_length(parts) > 1 ? g_ascii_strdown(parts[1], -1) : aws_region();
}

/* The key is the secret, hashed with each part of the scope in turn. */
static char *sign(const char *secret, const char *scope, const char *text)
{
    g_autofree char *first = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    guchar digest[SHA256_BYTES];
    const guchar *key = (const guchar *)first;
    gsize size = strlen(first);
    for (char **part = parts; *part; part++) {
        g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, size);
        g_hmac_update(hmac, (const guchar *)*part, -1);
        key = digest;
        size = sizeof digest;
        g_hmac_get_digest(hmac, digest, &size);
    }
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, size, text, -1);
}

static void add_parameter(GString *query, const char *name, const char *value)
{
    g_string_append_printf(query, "%s%s=", query->len > 0 ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, FALSE);
}

char *msk_token(const struct aws_credentials *credentials, const char *region, int64_t now_ms,
                int64_t *expires_ms)
{
    int64_t now_s = now_ms / SECOND_MS;
    *expires_ms = MIN((now_s + LIFE_S) * SECOND_MS, credentials->expires_ms);
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(now_s);
    g_autofree char *date = g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    g_autofree char *scope = g_strdup_printf("%.8s/%s/kafka-cluster/aws4_request", date, region);
    g_autofree char *credential = g_strconcat(credentials->key_id, "/", scope, NULL);
    g_autofree char *host = g_strdup_printf("kafka.%s.amazonaws.com", region);
    g_autofree char *life = g_strdup_printf("%d", LIFE_S);

    /* What is signed stands in the order of its names. */
    g_autoptr(GString) query = g_string_new(NULL);
    add_parameter(query, "Action", "kafka-cluster:Connect");
    add_parameter(query, "X-Amz-Algorithm", "AWS4-HMAC-SHA256");
    add_parameter(query, "X-Amz-Credential", credential);
    add_parameter(query, "X-Amz-Date", date);
    add_parameter(query, "X-Amz-Expires", life);
    if (credentials->session_token)
        add_parameter(query, "X-Amz-Security-Token", credentials->session_token);
    add_parameter(query, "X-Amz-SignedHeaders", "host");

    g_autofree char *body_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "", 0);
    g_autofree char *request =
        g_strdup_printf("GET\n/\n%s\nhost:%s\n\nhost\n%s", query->str, host, body_hash);
    g_autofree char *request_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, request, -1);
    g_autofree char *text = g_strjoin("\n", "AWS4-HMAC-SHA256", date, scope, request_hash, NULL);
    g_autofree char *signature = sign(credentials->secret, scope, text);
    add_parameter(query, "X-Amz-Signature", signature);
    add_parameter(query, "User-Agent", "retryd/" RETRYD_VERSION);

    /* In base64's URL alphabet, without padding. */
    g_autofree char *url = g_strdup_printf("https://%s/?%s", host, query->str);
    char *token = g_base64_encode((const guchar *)url, strlen(url));
    token[strcspn(token, "=")] = '\0';
    return g_strdelimit(g_strdelimit(token, "+", '-'), "/", '_');
}
