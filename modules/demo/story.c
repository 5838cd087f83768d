#include "demo/story.h"

#include <inttypes.h>
#include <unistd.h>

#include "io/loop.h"

/* Every policy runs out sooner than FOLLOWED_MAX new orders are taken up. */
enum { FOLLOWED_MAX = 32, FOLLOW_EVERY_MS = 1000 };

#define GREEN "32"
#define YELLOW "33"
#define RED "1;31"
#define CYAN "36"

struct followed {
    int64_t number;              /* 0: a free place. */
    const struct policy *policy; /* The one that it started under. */
};

struct story {
    const struct demo *demo;
    bool has_colour;
    int64_t started_ms, followed_ms;
    struct followed followed[FOLLOWED_MAX];
    size_t next_place;
    char *totals;
    int64_t told_calls;
};

G_GNUC_PRINTF(4, 5)
static void say(const struct story *story, const char *colour, const char *word, const char *format,
                ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    printf("%6.1fs  ", (double)(clock_steady_ms() - story->started_ms) / SECOND_MS);
    if (story->has_colour)
        printf("\033[%sm%-7s\033[0m %s\n", colour, word, text);
    else
        printf("%-7s %s\n", word, text);
    fflush(stdout);
}

void story_introduce(const struct story *story)
{
    const struct demo *demo = story->demo;
    printf("Dashboard: http://%s/\n\n"
           "A shop writes orders to the topic \"%s\" on %s.\n"
           "The consumer group \"%s\" fails on some, and retryd brings those back later.\n"
           "A few of them are followed below. Ctrl-C stops the demo.\n\n",
           demo->config->listen.text, demo->orders_topic,
           demo->mock ? "an in-process broker" : demo->brokers, demo->groups[GROUP_BILLING]);
    story_tell_controls(story);
}

void story_tell_controls(const struct story *story)
{
    const struct demo *demo = story->demo;
    say(story, CYAN, "set", "%d orders a second, %d%% fail%s; %s policy, %d times faster than real",
        demo->traffic_per_s, demo->trouble.failure_percent,
        demo->trouble.is_database_down ? ", the database is down" : "", demo->policy->name,
        demo->policy->time_factor);
}

static struct followed *follow(struct story *story, int64_t number, bool may_begin)
{
    for (size_t i = 0; i < FOLLOWED_MAX; i++) {
        if (story->followed[i].number == number)
            return &story->followed[i];
    }
    int64_t now_ms = clock_steady_ms();
    if (!may_begin || now_ms - story->followed_ms < FOLLOW_EVERY_MS)
        return NULL;
    story->followed_ms = now_ms;
    struct followed *followed = &story->followed[story->next_place++ % FOLLOWED_MAX];
    *followed = (struct followed){ number, story->demo->policy };
    return followed;
}

void story_tell(struct story *story, const struct verdict *verdict, uint32_t attempt,
                uint32_t replays)
{
    bool may_begin = attempt == 0 && (verdict->type || replays > 0);
    struct followed *followed =
        verdict->number > 0 ? follow(story, verdict->number, may_begin) : NULL;
    if (!followed)
        return;

    const struct policy *policy = followed->policy;
    g_autofree char *which =
        g_strdup_printf("order %" PRId64 "%s, try %" PRIu64, verdict->number,
                        replays > 0 ? " (replayed)" : "", (uint64_t)attempt + 1);
    if (verdict->type && !verdict->is_permanent && attempt < policy->count) {
        g_autofree char *delay = units_format_duration(policy->real_ms[attempt]);
        say(story, YELLOW, "retry", "%s: %s, again in %s", which, verdict->type, delay);
        return;
    }
    if (verdict->type)
        say(story, RED, "dead", "%s: %s, %s", which, verdict->type,
            verdict->is_permanent ? "a retry cannot help" : "no retries left");
    else
        say(story, GREEN, "saved", "%s", which);
    followed->number = 0;
}

void story_tell_totals(struct story *story, int64_t waiting, int64_t dead_letters)
{
    char *totals =
        g_strdup_printf("%" PRId64 " orders: %" PRId64 " saved, %" PRId64 " waiting, %" PRId64
                        " in the dead-letter queue",
                        story->demo->produced, story->demo->succeeded, waiting, dead_letters);
    if (g_strcmp0(totals, story->totals) != 0)
        say(story, CYAN, "total", "%s", totals);
    g_free(story->totals);
    story->totals = totals;
}

void story_tell_outage(struct story *story)
{
    const struct demo *demo = story->demo;
    const struct cost *without = &demo->costs[GROUP_BILLING], *with = &demo->costs[GROUP_SHIPPING];
    int64_t calls = without->failed_calls + with->failed_calls;
    if (calls > 0 && calls != story->told_calls)
        say(story, CYAN, "outage",
            "%s backs off: %" PRId64 " failed calls, %" PRId64
            " dead; %s says Unavailable: %" PRId64 " failed calls, %" PRId64 " dead",
            demo->groups[GROUP_BILLING], without->failed_calls, without->dead_letters,
            demo->groups[GROUP_SHIPPING], with->failed_calls, with->dead_letters);
    story->told_calls = calls;
}

struct story *story_new(const struct demo *demo)
{
    struct story *story = g_new0(struct story, 1);
    story->demo = demo;
    story->has_colour = isatty(STDOUT_FILENO) && !g_getenv("NO_COLOR");
    story->started_ms = clock_steady_ms();
    return story;
}

void story_free(struct story *story)
{
    g_free(story->totals);
    g_free(story);
}
