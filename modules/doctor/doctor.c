/* `retryd doctor`: its flags, and the checks in their order. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "doctor/exam.h"

#define TIMEOUT_MAX_MS (10 * MINUTE_MS)

static int read_timeout(const char *text, int64_t *timeout_ms)
{
    struct error err;
    if (units_parse_duration(text, timeout_ms, &err) != 0)
        return cli_fail(EXIT_USAGE, "--timeout: %s", err.text);
    if (*timeout_ms < SECOND_MS || *timeout_ms > TIMEOUT_MAX_MS)
        return cli_fail(EXIT_USAGE, "--timeout must be between 1s and 10m");
    return 0;
}

static int examine(struct exam *exam)
{
    struct error err;
    exam->inspector = inspector_open(exam->config, (int)exam->timeout_ms, &err);
    exam->admin = exam->inspector ? admin_open(exam->config, &err) : NULL;
    if (!exam->admin) {
        inspector_close(exam->inspector);
        return cli_fail(EXIT_USAGE, "%s", err.text);
    }

    check_store(exam);
    if (check_connection(exam)) {
        check_topics(exam);
        check_targets(exam);
        check_round_trip(exam);
    }
    report_end(exam->report);
    admin_close(exam->admin);
    inspector_close(exam->inspector);
    return exam->report->counts[VERDICT_FAIL] > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int doctor_main(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *timeout = NULL;
    gboolean is_json = FALSE, is_strict = FALSE;
    const GOptionEntry flags[] = {
        CLI_CONFIG_FLAG(&path),
        { "json", 0, 0, G_OPTION_ARG_NONE, &is_json, "Print one JSON object a finding" },
        { "strict", 0, 0, G_OPTION_ARG_NONE, &is_strict, "Exit with 1 on a warning too" },
        { "timeout", 0, 0, G_OPTION_ARG_STRING, &timeout,
          "How long to wait for each answer (default 15s)", "DURATION" },
        { NULL },
    };
    struct exam exam = { 0 };
    if (cli_parse(NULL,
                  "Checks brokers, credentials, rights, topics, disk and clock, and says how to "
                  "mend each finding.\nIf retryd is running, sends one record through it to the "
                  "topic PREFIX-doctor.\nExit status: 0 nothing failed, 1 something did, 2 wrong "
                  "usage or configuration.",
                  flags, &argc, &argv) != 0 ||
        read_timeout(timeout ? timeout : "15s", &exam.timeout_ms) != 0)
        return EXIT_USAGE;
    struct config *config = cli_read_config(path);
    if (!config)
        return EXIT_USAGE;

    /* The findings say what librdkafka's warnings would. */
    log_setup(config->log_level == LOG_LEVEL_DEBUG ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR,
              LOG_FORMAT_TEXT);
    struct report report = { .is_json = is_json };
    g_autofree char *probe_topic = g_strconcat(config->prefix, "-doctor", NULL);
    exam.config = config;
    exam.report = &report;
    exam.probe_topic = probe_topic;
    int status = examine(&exam);
    config_free(config);
    return status == EXIT_SUCCESS && is_strict && report_troubles(&report) > 0 ? EXIT_FAILURE
                                                                               : status;
}
