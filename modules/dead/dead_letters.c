#include "dead/dead_letters.h"

#include "cluster/decisions.h"
#include "dead/jobs.h"
#include "dead/trim.h"
#include "store/dead.h"

struct dead_letters {
    struct instance *instance;
    struct dead_index index;
    struct dead_trim trim;
    struct jobs *jobs;
};

struct dead_letters *dead_letters_open(struct instance *instance,
                                       bool (*is_fetching)(void *context), void *context)
{
    struct dead_letters *dead = g_new0(struct dead_letters, 1);
    dead->instance = instance;
    dead_index_init(&dead->index, instance);
    dead_trim_init(&dead->trim, &dead->index);
    dead->jobs = jobs_new(instance, is_fetching, context);
    return dead;
}

void dead_letters_close(struct dead_letters *dead)
{
    if (!dead)
        return;
    jobs_free(dead->jobs);
    dead_trim_clear(&dead->trim);
    follower_clear(&dead->index.follower);
    g_free(dead);
}

void dead_letters_start(struct dead_letters *dead)
{
    follower_discover(&dead->index.follower);
}

void dead_letters_resolve(struct dead_letters *dead, const char *name, int64_t covers_ms,
                          const json_t *value)
{
    dead_resolve(dead->instance->db, name, covers_ms);
}

void dead_letters_sweep(struct dead_letters *dead)
{
    if (!decisions_are_current(dead->instance->decisions))
        return;
    follower_discover(&dead->index.follower);
    dead_trim_sweep(&dead->trim);
}

bool dead_letters_are_idle(const struct dead_letters *dead)
{
    return jobs_are_idle(dead->jobs);
}

struct dead_status dead_letters_status(struct dead_letters *dead)
{
    return (struct dead_status){ dead_totals(dead->instance->db).count,
                                 dead_index_unread(&dead->index), dead->index.is_full,
                                 dead_index_is_behind(&dead->index) };
}

struct jobs *dead_letters_jobs(struct dead_letters *dead)
{
    return dead->jobs;
}
