/* The token for MSK, and the choice of a source of credentials. Nothing here makes a request. */
#include <glib/gstdio.h>

#include "expect.h"
#include "sys/msk_token.h"
#include "sys/trial.h"

#define SIGNED_MS INT64_C(1798577225000)
#define KEYS "AWS_ACCESS_KEY_ID=from-variables;AWS_SECRET_ACCESS_KEY=s;"
#define WEB "AWS_WEB_IDENTITY_TOKEN_FILE=token;AWS_ROLE_ARN=arn:aws:iam::1:role/a+b;"
#define SHARED "AWS_SHARED_CREDENTIALS_FILE=credentials;"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI="
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI="

static const char *const files[][2] = {
    { "token", "a.b/c\r\n" },
    { "credentials",
      "\xEF\xBB\xBF# Mine\r\n[default]\r\naws_access_key_id=from-file\r\n"
      "aws_secret_access_key = s/+=\r\n\r\n[Pay:Live]\r\nAWS_ACCESS_KEY_ID = pay \r\n"
      "aws_secret_access_key = s\r\n[assumed]\r\naws_access_key_id = a\r\n"
      "aws_secret_access_key = s\r\nrole_arn = r\r\n[half]\r\naws_access_key_id = a" },
};

/* Leaves only these, which are NAME=VALUE with semicolons between. */
static void set_variables(const char *list)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (g_str_has_prefix(*name, "AWS_") || g_str_equal(*name, "HOME"))
            g_unsetenv(*name);
    }
    g_auto(GStrv) pairs = g_strsplit(list, ";", -1);
    for (char **pair = pairs; *pair && **pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        g_setenv(parts[0], parts[1], TRUE);
    }
}

static char *url_in(const char *token)
{
    assert_null(strpbrk(token, "+/="));
    g_autofree char *padded = g_strconcat(token, &"==="[(strlen(token) + 3) % 4], NULL);
    gsize size = 0;
    g_base64_decode_inplace(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &size);
    return g_strndup(padded, size);
}

/* AWS's own signer for Python gives these signatures for these made-up keys. */
static void a_token_is_signed_as_by_aws(void **state)
{
    int64_t expires_ms = 0;
    const struct aws_credentials lasting = { "AKIDEXAMPLE", "secret/of+the=test", NULL, INT64_MAX };
    g_autofree char *token = msk_token(&lasting, "eu-west-1", SIGNED_MS + 999, &expires_ms);
    g_autofree char *url = url_in(token);
    assert_string_equal(
        url, "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect"
             "&X-Amz-Algorithm=AWS4-HMAC-SHA256"
             "&X-Amz-Credential=AKIDEXAMPLE%2F20261229%2Feu-west-1%2Fkafka-cluster%2Faws4_request"
             "&X-Amz-Date=20261229T204705Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host"
             "&X-Amz-Signature=c4a568b225cc5d75489220ea4c6d9cf619ed37f2deea7969c3335855684e4b82"
             "&User-Agent=retryd%2F" RETRYD_VERSION);
    assert_int_equal(expires_ms, SIGNED_MS + 900000);

    const struct aws_credentials session = { "ASIAEXAMPLE", "another",
                                             "a/b+c=~-_.d==", SIGNED_MS + 5000 };
    g_autofree char *short_token = msk_token(&session, "us-gov-east-1", SIGNED_MS, &expires_ms);
    g_autofree char *short_url = url_in(short_token);
    assert_contains(short_url, "&X-Amz-Security-Token=a%2Fb%2Bc%3D~-_.d%3D%3D&");
    assert_contains(short_url,
                    "=05b1235c450932ea2931b1eff99936734dfc85e047512938e5ee157c9584026b&");
    assert_int_equal(expires_ms, session.expires_ms);
}

static void the_region_is_the_brokers_or_else_the_environments(void **state)
{
    const char *const cases[][3] = {
        { "b-1.a.b.c2.kafka.eu-west-1.amazonaws.com:9098,b:1", "AWS_REGION=us-east-1",
          "eu-west-1" },
        { "BOOT-A.C1.KAFKA-SERVERLESS.US-EAST-2.AMAZONAWS.COM:9098", "", "us-east-2" },
        { "b-1.a.kafka.cn-north-1.amazonaws.com.cn:9098", "", "cn-north-1" },
        { "kafka:9098", "AWS_REGION= US-gov-west-1\r;AWS_DEFAULT_REGION=eu-west-1",
          "us-gov-west-1" },
        { "kafka:9098", "AWS_REGION=;AWS_DEFAULT_REGION=eu-west-1", "eu-west-1" },
        { "kafka:9098", "AWS_REGION=eu-west-1a", "none" },
        { "kafka:9098", "", "none" },
    };
    EACH (one, cases) {
        set_variables((*one)[1]);
        g_autofree char *region = msk_region((*one)[0]);
        assert_string_equal(region ? region : "none", (*one)[2]);
    }
}

static void the_first_source_that_is_set_up_is_the_only_one(void **state)
{
    /* The variables; and a part of the key's id, of the request, or of the error. */
    const char *const cases[][2] = {
        { KEYS WEB SHARED, "from-variables" },
        { "AWS_ACCESS_KEY_ID=a;" WEB, "set both" },
        { "AWS_ACCESS_KEY_ID=;AWS_SESSION_TOKEN=t;" WEB SHARED,
          "https://sts.eu-west-1.amazonaws.com/ Action=AssumeRoleWithWebIdentity&Version=2011-06-15"
          "&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fa%2Bb&RoleSessionName=retryd&WebIdentityToken="
          "a.b%2Fc" },
        { WEB "AWS_REGION=cn-north-1", "https://sts.cn-north-1.amazonaws.com.cn/" },
        { WEB "AWS_ENDPOINT_URL=https://a;AWS_ENDPOINT_URL_STS=https://b", "https://b " },
        { WEB SHARED "AWS_WEB_IDENTITY_TOKEN_FILE=gone", "web identity: gone: No such file" },
        { "AWS_WEB_IDENTITY_TOKEN_FILE=token", "needs AWS_ROLE_ARN" },
        { SHARED RELATIVE_URI "/v2", "from-file" },
        { SHARED "AWS_PROFILE=Pay:Live", "pay" },
        { SHARED "AWS_PROFILE=other", "has no profile [other]" },
        { SHARED "AWS_PROFILE=assumed", "no role_arn" },
        { SHARED "AWS_PROFILE=half", "must have aws_access_key_id and aws_secret_access_key" },
        { "HOME=nowhere;AWS_PROFILE=pay", "nowhere/.aws/credentials: No such file" },
        { "AWS_SHARED_CREDENTIALS_FILE=/dev/null;" RELATIVE_URI "/v2;" FULL_URI "https://a",
          "http://169.254.170.2/v2" },
        { RELATIVE_URI ".example.com/", "must start with /" },
        { FULL_URI "http://169.254.170.23/v1;AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token",
          "/v1 Authorization: a.b/c" },
        { FULL_URI "http://[::1]:80;AWS_CONTAINER_AUTHORIZATION_TOKEN=Basic a",
          "Authorization: Basic a" },
        { FULL_URI "https://a;AWS_CONTAINER_AUTHORIZATION_TOKEN=a\nb", "must be one line" },
        { FULL_URI "http://example.com/", "must be https" },
        { FULL_URI "http://127.0.0.1.example.com/", "must be https" },
        { "", "http://169.254.169.254" },
        { "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE=ipv6", "http://[fd00:ec2::254]" },
        { "AWS_EC2_METADATA_DISABLED=True", "no AWS credentials: found no" },
    };
    EACH (one, cases) {
        set_variables((*one)[0]);
        struct aws_source source = { 0 };
        struct error err;
        g_autofree char *found =
            aws_source_choose(&source, "eu-west-1", &err) != 0 ? g_strdup(err.text)
            : source.kind == AWS_KEYS
                ? g_strdup(source.keys.key_id)
                : g_strjoin(" ", source.url, source.form ? source.form : source.header, NULL);
        aws_source_clear(&source);
        assert_contains(found, (*one)[1]);
    }
}

static void iam_needs_tls_and_a_region(void **state)
{
    const char *const cases[][3] = {
        { "sasl_ssl", "AWS_REGION=eu-west-1", NULL },
        { "sasl_ssl", "AWS_REGION=", "set AWS_REGION" },
        { "sasl_plaintext", "AWS_REGION=eu-west-1", "needs security.protocol = SASL_SSL" },
        { "ssl", "AWS_REGION=eu-west-1",
          "retryd.ini:3: [kafka] sasl.mechanism: AWS_MSK_IAM needs" },
    };
    EACH (one, cases) {
        set_variables((*one)[1]);
        g_setenv("AWS_EC2_METADATA_DISABLED", "true", TRUE);
        g_autofree char *ini = g_strconcat(
            MINIMAL_INI "sasl.mechanism = aws_msk_iam\nsecurity.protocol = ", (*one)[0], NULL);
        struct config *config = expect_config(ini);
        struct error err;
        if ((*one)[2])
            assert_fails(kafka_check_config(config, &err), (*one)[2]);
        else
            assert_int_equal(kafka_check_config(config, &err), 0);
        config_free(config);
    }
}

static int make_files(void **folder)
{
    *folder = g_dir_make_tmp("retryd-aws-XXXXXX", NULL);
    assert_int_equal(g_chdir(*folder), 0);
    EACH (file, files)
        assert_true(g_file_set_contents((*file)[0], (*file)[1], -1, NULL));
    return 0;
}

static int remove_files(void **folder)
{
    EACH (file, files)
        g_unlink((*file)[0]);
    g_rmdir(*folder);
    g_free(*folder);
    return 0;
}

int main(void)
{
    const struct CMUnitTest msk[] = {
        cmocka_unit_test(a_token_is_signed_as_by_aws),
        cmocka_unit_test(the_region_is_the_brokers_or_else_the_environments),
        cmocka_unit_test(the_first_source_that_is_set_up_is_the_only_one),
        cmocka_unit_test(iam_needs_tls_and_a_region),
    };
    return cmocka_run_group_tests(msk, make_files, remove_files);
}
