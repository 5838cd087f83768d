/* Runs histories. test/README.md describes them. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mistakes.h"
#include "run.h"

enum { REPORT_S = 30, MISTAKE_SEEDS = 1000, HISTORY_SECONDS_MAX = 600 };

static gint64 first_seed = 1, seed_limit = INT64_MAX, fault_limit = INT64_MAX, replay_every = 100;
static gint mistake_number;
static gboolean tells, goes_on, tries_mistakes;

/* Shared with the process that runs the histories, since a crash leaves no other word. */
static struct tally {
    int64_t seed, seeds, faults, orders, retries, repeats;
    bool is_stopping;
} * tally;

/* The defaults would double the time. For the stacks of a finding, set ASAN_OPTIONS. */
const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return "malloc_context_size=2:quarantine_size_mb=4:max_malloc_fill_size=0:allocator_release_to_"
           "os_interval_ms=-1";
}

static void report(void)
{
    printf("%" PRId64 " seeds, %" PRId64 " faults, %" PRId64 " orders, %" PRId64
           " retries, %" PRId64 " repeats\n",
           tally->seeds, tally->faults, tally->orders, tally->retries, tally->repeats);
}

static void check_replay(uint64_t seed)
{
    uint64_t digest = history.digest;
    run_history(seed, false);
    if (history.digest != digest)
        blame("not deterministic", "the same seed gave another history");
}

static bool has_more(void)
{
    return !tally->is_stopping && tally->seed - first_seed < seed_limit &&
           tally->faults < fault_limit;
}

static int run_seeds(void)
{
    for (int64_t reported_us = g_get_monotonic_time(); has_more(); tally->seed++) {
        alarm(HISTORY_SECONDS_MAX);
        run_history((uint64_t)tally->seed, tells);
        if (!*history.rule && tally->seed % replay_every == 0)
            check_replay((uint64_t)tally->seed);
        if (*history.rule) {
            printf("seed %" PRId64 ": %s: %s\n", tally->seed, history.rule, history.detail);
            return EXIT_FAILURE;
        }
        tally->seeds++;
        tally->faults += history.faults;
        tally->orders += history.orders;
        tally->retries += history.retries;
        tally->repeats += history.repeats;
        if (g_get_monotonic_time() - reported_us > MS(REPORT_S * SECOND_MS)) {
            reported_us = g_get_monotonic_time();
            report();
        }
    }
    return EXIT_SUCCESS;
}

static int tell_seed(void)
{
    alarm(HISTORY_SECONDS_MAX);
    run_history((uint64_t)tally->seed, true);
    return EXIT_SUCCESS;
}

static bool succeeds_apart(int (*run)(void))
{
    pid_t child = fork();
    INVARIANT(child >= 0);
    if (child == 0)
        exit(run());
    int status = 0;
    INVARIANT(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("seed %" PRId64 ": %s\n", tally->seed, strsignal(WTERMSIG(status)));
    return status == 0;
}

static int catch_mistakes(void)
{
    int status = EXIT_SUCCESS;
    for (mistake = mistakes; mistake->name; mistake++) {
        int64_t seed = first_seed - 1;
        do
            run_history((uint64_t)++seed, false);
        while (!g_str_equal(history.rule, mistake->rule) && seed - first_seed < MISTAKE_SEEDS);
        if (g_str_equal(history.rule, mistake->rule)) {
            printf("caught by seed %" PRId64 ": %s (%s: %s)\n", seed, mistake->name, history.rule,
                   history.detail);
        } else {
            printf("NOT CAUGHT: %s\n", mistake->name);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

static void on_signal(int number)
{
    tally->is_stopping = true;
}

static bool parse_arguments(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        { "seed", 0, 0, G_OPTION_ARG_INT64, &first_seed, "The first seed", "N" },
        { "seeds", 0, 0, G_OPTION_ARG_INT64, &seed_limit, "Stop after so many seeds", "N" },
        { "faults", 0, 0, G_OPTION_ARG_INT64, &fault_limit, "Stop after so many faults", "N" },
        { "replay-every", 0, 0, G_OPTION_ARG_INT64, &replay_every, "Run every Nth seed twice",
          "N" },
        { "tell", 0, 0, G_OPTION_ARG_NONE, &tells, "Print every history" },
        { "go-on", 0, 0, G_OPTION_ARG_NONE, &goes_on, "Only name a seed that fails, and go on" },
        { "mistakes", 0, 0, G_OPTION_ARG_NONE, &tries_mistakes, "Catch the deliberate mistakes" },
        { "make", 0, 0, G_OPTION_ARG_INT, &mistake_number, "Make the Nth of them", "N" },
        { NULL },
    };
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;
    g_option_context_add_main_entries(options, entries, NULL);
    if (g_option_context_parse(options, &argc, &argv, &error) && argc == 1 && replay_every > 0)
        return true;
    fprintf(stderr, "%s; see --help\n", error ? error->message : "a wrong argument");
    return false;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!parse_arguments(argc, argv))
        return EXIT_FAILURE;

    /* Or each history would fetch its disks' memory from the kernel anew. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    if (tries_mistakes)
        return catch_mistakes();
    for (int i = 0; i < mistake_number && mistakes[i].name; i++)
        mistake = &mistakes[i];

    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    INVARIANT(tally != MAP_FAILED);
    tally->seed = first_seed;
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);

    int status = EXIT_SUCCESS;
    for (; !succeeds_apart(run_seeds); tally->seed++) {
        status = EXIT_FAILURE;
        if (!has_more())
            break; /* A leak, found at the exit. */
        if (!goes_on && !tells)
            succeeds_apart(tell_seed);
        printf("FAILED: make simulate SEED=%" PRId64 " SEEDS=1\n", tally->seed);
        if (!goes_on)
            break;
    }
    report();
    return status;
}
