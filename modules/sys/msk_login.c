#include "sys/msk_login.h"

#include <librdkafka/rdkafka.h>

#include "base/log.h"
#include "io/loop.h"
#include "sys/aws_fetch.h"
#include "sys/msk_token.h"

/* Credentials are fetched again after half their life, or this long: a file may have new keys. */
#define REUSE_MAX_MS (5 * MINUTE_MS)

/* After a failure, so that short-lived handles do not each ask again. */
enum { RETRY_MS = 2000 };

static struct {
    struct aws_credentials credentials;
    struct error problem; /* Of the last fetch that failed. */
    int64_t stale_at_ms, logged_ms;
    struct aws_fetch *fetch;
    GHashTable *waiting; /* While there is a fetch: from each handle to its region. */
} login;

static void answer(void *handle, void *region, void *unused)
{
    int64_t now_ms = clock_system_ms(), expires_ms = 0;
    struct error err = login.problem;
    if (login.credentials.expires_ms > now_ms) {
        g_autofree char *token = msk_token(&login.credentials, region, now_ms, &expires_ms);
        if (!rd_kafka_oauthbearer_set_token(handle, token, expires_ms, login.credentials.key_id,
                                            NULL, 0, err.text, sizeof err.text))
            return;
    }
    rd_kafka_oauthbearer_set_token_failure(handle, err.text);
}

/* A failure leaves the last credentials in use, for as long as they hold. */
static void on_fetched(struct aws_credentials credentials, const char *problem)
{
    int64_t reuse_ms = RETRY_MS;
    if (problem) {
        error_format(&login.problem, "%s", problem);
        /* librdkafka reports a failure only once, and this lasts. */
        if (log_is_due(&login.logged_ms))
            log_warn("kafka: %s", problem);
    } else {
        aws_credentials_clear(&login.credentials);
        login.credentials = credentials;
        error_format(&login.problem, "the AWS credentials have expired");
        reuse_ms = MIN((credentials.expires_ms - clock_system_ms()) / 2, REUSE_MAX_MS);
    }
    login.stale_at_ms = clock_steady_ms() + reuse_ms;
    login.fetch = NULL;
    g_hash_table_foreach(login.waiting, answer, NULL);
    g_clear_pointer(&login.waiting, g_hash_table_unref);
}

void msk_login_renew(rd_kafka_t *handle, const char *region)
{
    if (clock_steady_ms() < login.stale_at_ms) {
        answer(handle, (char *)region, NULL);
        return;
    }
    if (!login.fetch) {
        login.fetch = aws_fetch_begin(region, on_fetched);
        login.waiting = g_hash_table_new(NULL, NULL);
    }
    g_hash_table_insert(login.waiting, handle, (char *)region);
}

void msk_login_forget(rd_kafka_t *handle)
{
    if (!login.fetch || !g_hash_table_remove(login.waiting, handle) ||
        g_hash_table_size(login.waiting) > 0)
        return;
    g_clear_pointer(&login.fetch, aws_fetch_cancel);
    g_clear_pointer(&login.waiting, g_hash_table_unref);
}

bool msk_login_is_waiting(void)
{
    return login.fetch != NULL;
}
