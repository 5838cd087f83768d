/* Picks the command. */
#include "cli/command.h"
#include "sys/client.h"

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    { "run", "run the service", run_main },
    { "check", "validate the configuration offline, and print the settings in effect", check_main },
    { "topics", "print the commands that create retryd's topics", topics_main },
    { "doctor", "check brokers, topics, rights, retention, disk and clock", doctor_main },
    { "demo", "show the service with a built-in broker and a failing consumer", demo_main },
    { "status", "what waits, what is overdue, what is dead, what is paused", status_main },
    { "outages", "the dependencies that records wait for; probe them now", outages_main },
    { "blocked", "the keys that have records waiting behind them", blocked_main },
    { "pending", "list, show, release or cancel records that wait", pending_main },
    { "dead", "list, group, show, edit, replay, discard or export dead letters", dead_main },
    { "jobs", "list, watch or cancel bulk replays and discards", jobs_main },
    { "pause", "hold a target's retries", pause_main },
    { "resume", "let them go again", resume_main },
    { "rate", "pace a topic's retries", rate_main },
};

static int print_usage(FILE *out, int status)
{
    fputs("Usage: retryd COMMAND [OPTION...]\n\n"
          "The retry service for Kafka: stores failed records, redelivers them when they are due,\n"
          "and keeps the last failures as dead letters.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'retryd COMMAND --help' lists a command's options; 'retryd --version' the versions.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage or configuration.\n",
          out);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return print_usage(stderr, EXIT_USAGE);
    const char *name = argv[1];
    if (g_strv_contains((const char *const[]){ "--help", "-h", "help", NULL }, name))
        return print_usage(stdout, EXIT_SUCCESS);
    if (g_str_equal(name, "--version")) {
        printf("retryd %s (librdkafka %s)\n", RETRYD_VERSION, kafka_version());
        return EXIT_SUCCESS;
    }

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(name, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    }
    return cli_fail(EXIT_USAGE, "\"%s\" is not a command; see retryd --help", name);
}
