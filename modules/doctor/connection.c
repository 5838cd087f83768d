/* The library, the brokers and the credentials. */
#include "doctor/exam.h"
#include "sys/client.h"

static const struct {
    const char *check, *finding, *mend;
} failures[] = {
    [CONTACT_NO_ANSWER] = { "brokers", "no broker answers",
                            "check [kafka] bootstrap.servers, that Kafka is running, and that no "
                            "firewall is in the way" },
    [CONTACT_NO_NAME] = { "brokers", "a broker's name does not resolve",
                          "check the spelling of [kafka] bootstrap.servers, and this host's DNS" },
    [CONTACT_HUNG_UP] = { "brokers", "the broker hangs up",
                          "set [kafka] security.protocol to what that port speaks: plaintext, ssl, "
                          "sasl_plaintext or sasl_ssl" },
    [CONTACT_BAD_TLS] = { "credentials", "TLS fails",
                          "check that the port speaks TLS, that [kafka] ssl.ca.location has the "
                          "broker's authority, and that its certificate names the host; if it asks "
                          "for ours, set ssl.certificate.location and ssl.key.location" },
    [CONTACT_NO_TOKEN] = { "credentials", "there is no token to log in with",
                           "check [kafka] sasl.oauthbearer.token.endpoint.url, and the client.id, "
                           "client.secret and scope beside it; https.ca.location names a private "
                           "authority" },
    [CONTACT_BAD_LOGIN] = { "credentials", "the broker refuses the login",
                            "check [kafka] sasl.mechanism, sasl.username and sasl.password" },
};

static const char *property(const struct exam *exam, const char *key, const char *otherwise)
{
    const struct setting *setting = settings_find(exam->config->settings, "kafka", NULL, key);
    return setting ? setting->value : otherwise;
}

/* A login with a token has other keys to check, and one more party that can be silent. */
static const char *mend_for(const struct exam *exam, enum contact contact)
{
    bool is_iam = kafka_uses_iam(exam->config);
    bool is_oidc = g_ascii_strcasecmp(property(exam, "sasl.oauthbearer.method", ""), "oidc") == 0;
    if (is_iam && contact == CONTACT_NO_TOKEN)
        return "give retryd AWS credentials, and run doctor with the service's user and "
               "environment";
    if (is_iam && contact == CONTACT_BAD_LOGIN)
        return "allow the role kafka-cluster:Connect on this cluster, and check the region and "
               "this host's clock";
    if (is_oidc && contact == CONTACT_BAD_LOGIN)
        return "check that the broker trusts the token's issuer and audience, and [kafka] "
               "sasl.oauthbearer.scope and sasl.oauthbearer.extensions";
    if (is_oidc && contact == CONTACT_NO_ANSWER)
        return "check that [kafka] sasl.oauthbearer.token.endpoint.url answers, since no broker is "
               "tried without a token, and then bootstrap.servers; --timeout 1m tells which it is";
    return failures[contact].mend;
}

static void check_library(struct exam *exam, enum contact contact)
{
    const char *shortfall = kafka_shortfall(exam->config);
    if (!shortfall) {
        report_add(exam->report, VERDICT_OK, "library", "librdkafka %s", kafka_version());
        return;
    }
    report_add(exam->report, contact == CONTACT_BAD_LOGIN ? VERDICT_FAIL : VERDICT_WARN, "library",
               "%s, and this is %s", shortfall, kafka_version());
    report_mend(exam->report, "use retryd's package, bundle or image, which carry a current "
                              "librdkafka, or another [kafka] sasl.mechanism");
}

/* The first contact can work while the addresses that the brokers then give out do not. */
static bool check_brokers(struct exam *exam)
{
    const GArray *brokers = exam->cluster->brokers;
    for (guint i = 0; i < brokers->len; i++) {
        const struct cluster_broker *broker = &g_array_index(brokers, struct cluster_broker, i);
        struct error err;
        if (inspect_broker(exam->inspector, broker->id, &err) != 0) {
            report_add(exam->report, VERDICT_FAIL, "brokers",
                       "broker %d does not answer at %s, the address that it advertises: %s",
                       broker->id, broker->address, err.text);
            report_mend(exam->report, "set the broker's advertised.listeners to an address that "
                                      "this host can reach, or use another listener's port");
            return false;
        }
    }
    report_add(exam->report, VERDICT_OK, "brokers", "%u of %u answer at the advertised address",
               brokers->len, brokers->len);
    return true;
}

static void check_credentials(struct exam *exam)
{
    const char *protocol = property(exam, "security.protocol", "plaintext");
    if (g_ascii_strncasecmp(protocol, "sasl", 4) != 0 && property(exam, "sasl.username", NULL)) {
        report_add(exam->report, VERDICT_WARN, "credentials",
                   "sasl.username is set, but security.protocol %s does not log in with it",
                   protocol);
        report_mend(exam->report, "set [kafka] security.protocol to sasl_ssl or sasl_plaintext, or "
                                  "remove the sasl keys");
        return;
    }
    report_add(exam->report, VERDICT_OK, "credentials", "the brokers let us in, over %s", protocol);
}

bool check_connection(struct exam *exam)
{
    struct error err;
    enum contact contact = inspect_cluster(exam->inspector, &exam->cluster, &err);
    check_library(exam, contact);
    if (contact != CONTACT_MADE) {
        report_add(exam->report, VERDICT_FAIL, failures[contact].check, "%s: %s",
                   failures[contact].finding, err.text);
        report_mend(exam->report, "%s", mend_for(exam, contact));
        return false;
    }
    check_credentials(exam);
    return check_brokers(exam);
}
