#include "dead/dead_letters.h"

#include "cluster/decisions.h"
#include "dead/claims.h"
#include "dead/copy_forward.h"
#include "dead/trim.h"
#include "store/dead.h"

struct dead_letters {
    struct instance *instance;
    struct dead_index index;
    struct dead_trim trim;
    struct copy_forward copier;
    struct claims claims;
    struct jobs *jobs;
};

struct dead_letters *dead_letters_open(struct instance *instance, struct job_host host)
{
    struct dead_letters *dead = g_new0(struct dead_letters, 1);
    dead->instance = instance;
    dead_index_init(&dead->index, instance);
    dead_trim_init(&dead->trim, &dead->index);
    dead->copier.follower = &dead->index.follower;
    claims_init(&dead->claims, instance);
    dead->jobs = jobs_new(&dead->claims, &dead->index, host);
    return dead;
}

void dead_letters_close(struct dead_letters *dead)
{
    if (!dead)
        return;
    jobs_free(dead->jobs);
    claims_clear(&dead->claims);
    dead_trim_clear(&dead->trim);
    follower_clear(&dead->index.follower);
    g_free(dead);
}

void dead_letters_start(struct dead_letters *dead)
{
    follower_discover(&dead->index.follower);
}

void dead_letters_resolve(struct dead_letters *dead, const char *name, int64_t covers_ms)
{
    dead_resolve(dead->instance->db, name, covers_ms);
}

void dead_letters_note_claims(struct dead_letters *dead)
{
    claims_note_change(&dead->claims);
    jobs_note_claims(dead->jobs);
}

void dead_letters_sweep(struct dead_letters *dead)
{
    if (!decisions_are_current(dead->instance->decisions))
        return;
    follower_discover(&dead->index.follower);
    dead_trim_sweep(&dead->trim, jobs_count_running(dead->jobs) > 0);
    jobs_sweep(dead->jobs);

    /* What is unread may hold the copies already. */
    if (follower_has_ended(&dead->index.follower) || dead->index.is_full)
        copy_forward_sweep(&dead->copier);
}

bool dead_letters_are_idle(const struct dead_letters *dead)
{
    return g_hash_table_size(dead->claims.names) + g_hash_table_size(dead->claims.own) == 0;
}

bool dead_letters_are_indexed(const struct dead_letters *dead)
{
    return dead->index.is_built;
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

enum dead_edit_start dead_letters_edit(struct dead_letters *dead, struct dead_edit *edit,
                                       struct error *err)
{
    return dead_edit_start(&dead->claims, edit, err);
}

struct dead_erase *dead_letters_erase(struct dead_letters *dead, const struct erase_order *order)
{
    return dead_erase_start(&dead->claims, order);
}

void dead_letters_purge(struct dead_letters *dead, struct purges *purges, int64_t caught_up_ms)
{
    dead_trim_purge(&dead->trim, &dead->copier, purges, caught_up_ms);
}
