#include "sys/aws_fetch.h"

#include "base/json.h"
#include "base/units.h"
#include "io/loop.h"
#include "sys/transfers.h"

/* The instance's service is on the host, and off AWS nothing answers at its address. */
enum { TIMEOUT_MS = 10000, INSTANCE_TIMEOUT_MS = 3000 };

#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

struct aws_fetch {
    struct aws_source source;
    struct transfers *transfers;
    struct curl_slist *headers; /* Sent with every request from then on. */
    struct error problem;
    struct task end;
    aws_fetch_done *done;
};

void aws_fetch_cancel(struct aws_fetch *fetch)
{
    task_stop(&fetch->end);
    if (fetch->transfers)
        transfers_close(fetch->transfers);
    curl_slist_free_all(fetch->headers);
    aws_source_clear(&fetch->source);
    g_free(fetch);
}

static void end(void *context)
{
    struct aws_fetch *fetch = context;
    struct error problem = fetch->problem;
    struct aws_credentials credentials = { 0 };
    if (!*problem.text) {
        credentials = fetch->source.keys;
        fetch->source.keys = (struct aws_credentials){ 0 };
    }
    aws_fetch_done *done = fetch->done;
    aws_fetch_cancel(fetch);
    done(credentials, *problem.text ? problem.text : NULL);
}

/* Ends the fetch with its problem. */
static void give_up(struct aws_fetch *fetch)
{
    error_wrap(&fetch->problem, "no AWS credentials from %s", fetch->source.name);
    task_soon(&fetch->end);
}

/* A member of an answer, for the caller to free; or NULL. STS writes XML, and the others JSON. */
static char *member(const struct transfer_answer *answer, const char *name)
{
    json_auto_t *json = json_loadb(answer->body.data, answer->body.size, 0, NULL);
    if (json)
        return g_strdup(json_string_value(json_object_get(json, name)));
    g_autofree char *text = slice_to_text(answer->body);
    g_autofree char *pattern = g_strdup_printf("<%s>([^<]*)</", name);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, text, G_REGEX_RAW, 0);
    return g_strv_length(parts) > 1 ? g_strdup(g_strstrip(parts[1])) : NULL;
}

/* Only what explains a refusal is quoted, since the rest of an answer may be secret. */
static void explain(struct aws_fetch *fetch, const struct transfer_answer *answer)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "HTTP status %ld%s", answer->status,
                    answer->status == 200 ? ", but no keys with an expiry" : "");
    for (const char *const *name = (const char *[]){ "Code", "code", "Message", "message", NULL };
         *name; name++) {
        g_autofree char *value = member(answer, *name);
        if (value)
            g_string_append_printf(text, ": %s", value);
    }
    error_format(&fetch->problem, "%s", text->str);
    g_string_free(text, TRUE);
}

static bool has_succeeded(struct aws_fetch *fetch, const struct transfer_answer *answer)
{
    if (answer->problem)
        error_format(&fetch->problem, "%s", answer->problem);
    else if (answer->status != 200)
        explain(fetch, answer);
    return !*fetch->problem.text;
}

static CURL *new_request(const struct aws_fetch *fetch, const char *path)
{
    const struct aws_source *source = &fetch->source;
    CURL *curl = transfer_handle_new(source->ca_file);
    g_autofree char *url = g_strconcat(source->url, path, NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, fetch->headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     (long)(source->kind == AWS_INSTANCE ? INSTANCE_TIMEOUT_MS : TIMEOUT_MS));
    /* A proxy would see the credentials, or answer with those of its own host. */
    if (source->kind == AWS_WEB_IDENTITY)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, source->form);
    else
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    return curl;
}

static void read_credentials(struct aws_fetch *fetch, const struct transfer_answer *answer)
{
    struct aws_credentials *keys = &fetch->source.keys;
    keys->key_id = member(answer, "AccessKeyId");
    keys->secret = member(answer, "SecretAccessKey");
    keys->session_token =
        member(answer, fetch->source.kind == AWS_WEB_IDENTITY ? "SessionToken" : "Token");
    g_autofree char *expiry = member(answer, "Expiration");
    struct error unused;
    if (!keys->key_id || !keys->secret || !expiry ||
        units_parse_time(expiry, &keys->expires_ms, &unused) != 0)
        explain(fetch, answer);
    else if (keys->expires_ms <= clock_system_ms())
        error_format(&fetch->problem, "they expired at %s; check this host's clock", expiry);
}

static void on_credentials(void *context, const struct transfer_answer *answer)
{
    struct aws_fetch *fetch = context;
    if (has_succeeded(fetch, answer))
        read_credentials(fetch, answer);
    if (*fetch->problem.text)
        give_up(fetch);
    else
        task_soon(&fetch->end);
}

/* An answer that is one word, for the caller to free. NULL with the problem set if it is not. */
static char *read_word(struct aws_fetch *fetch, const struct transfer_answer *answer)
{
    if (!has_succeeded(fetch, answer))
        return NULL;
    g_autofree char *word = slice_to_text(slice_trim(answer->body));
    if (g_regex_match_simple("^[!-~]+\\z", word, G_REGEX_RAW, 0))
        return g_steal_pointer(&word);
    error_format(&fetch->problem, "the answer is not that of EC2's metadata service");
    return NULL;
}

static void on_role(void *context, const struct transfer_answer *answer)
{
    struct aws_fetch *fetch = context;
    g_autofree char *role = read_word(fetch, answer);
    if (!role) {
        if (answer->status == 404)
            error_format(&fetch->problem, "the instance has no role");
        give_up(fetch);
        return;
    }
    g_autofree char *path = g_strconcat(ROLES_PATH, role, NULL);
    transfers_start(fetch->transfers, new_request(fetch, path), on_credentials, fetch);
}

static void on_session(void *context, const struct transfer_answer *answer)
{
    struct aws_fetch *fetch = context;
    g_autofree char *session = read_word(fetch, answer);
    if (!session) {
        if (answer->problem)
            error_format(&fetch->problem,
                         "%s; from a container, the instance's metadata hop limit must be 2",
                         answer->problem);
        give_up(fetch);
        return;
    }
    g_autofree char *header = g_strconcat("X-aws-ec2-metadata-token: ", session, NULL);
    fetch->headers = curl_slist_append(fetch->headers, header);
    transfers_start(fetch->transfers, new_request(fetch, ROLES_PATH), on_role, fetch);
}

/* IMDSv2: a session, then the role's name, then its credentials. */
static void ask_instance(struct aws_fetch *fetch)
{
    fetch->headers = curl_slist_append(NULL, "X-aws-ec2-metadata-token-ttl-seconds: 60");
    CURL *curl = new_request(fetch, "/latest/api/token");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "PUT");
    transfers_start(fetch->transfers, curl, on_session, fetch);
}

struct aws_fetch *aws_fetch_begin(const char *cluster_region, aws_fetch_done *done)
{
    struct aws_fetch *fetch = g_new0(struct aws_fetch, 1);
    fetch->done = done;
    task_init(&fetch->end, end, fetch);
    if (aws_source_choose(&fetch->source, cluster_region, &fetch->problem) != 0 ||
        fetch->source.kind == AWS_KEYS) {
        task_soon(&fetch->end);
        return fetch;
    }

    fetch->transfers = transfers_open();
    if (fetch->source.header)
        fetch->headers = curl_slist_append(NULL, fetch->source.header);
    if (fetch->source.kind == AWS_INSTANCE)
        ask_instance(fetch);
    else
        transfers_start(fetch->transfers, new_request(fetch, ""), on_credentials, fetch);
    return fetch;
}
