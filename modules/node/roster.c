#include "node/roster.h"

enum { PEERS_MAX = 10000, TEXT_MAX = 1024 };

static void peer_free(void *pointer)
{
    struct peer *peer = pointer;
    g_free(peer->name);
    g_free(peer->member_id);
    g_free(peer);
}

GPtrArray *roster_new(void)
{
    return g_ptr_array_new_with_free_func(peer_free);
}

json_t *roster_introduction(const char *name, const char *member_id, bool is_spare, bool is_first)
{
    return json_pack("{s:o, s:o, s:b, s:b}", "name", json_text(slice_of(name)), "member",
                     json_text(slice_of(member_id)), "spare", is_spare, "first", is_first);
}

static char *text_of(const json_t *object, const char *name)
{
    return slice_to_text(slice_cut(json_slice(json_object_get(object, name)), TEXT_MAX));
}

void roster_hear(GPtrArray *roster, int64_t from, const json_t *introduction, int64_t assignment)
{
    for (guint i = roster->len; i-- > 0;) {
        if (((struct peer *)roster->pdata[i])->id == from || roster->len == PEERS_MAX)
            g_ptr_array_remove_index(roster, i);
    }
    const struct peer peer = { from,
                               text_of(introduction, "name"),
                               text_of(introduction, "member"),
                               json_is_true(json_object_get(introduction, "spare")),
                               json_is_true(json_object_get(introduction, "first")),
                               assignment };
    g_ptr_array_add(roster, g_memdup2(&peer, sizeof peer));
}

void roster_begin_assignment(GPtrArray *roster, int64_t assignment)
{
    for (guint i = roster->len; i-- > 0;) {
        struct peer *peer = roster->pdata[i];
        if (peer->assignment == 0 || peer->assignment == assignment)
            peer->assignment = assignment;
        else
            g_ptr_array_remove_index(roster, i);
    }
}
