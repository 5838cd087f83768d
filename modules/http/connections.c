#include "http/connections.h"

#include <sys/socket.h>

#include "io/loop.h"

enum { FIRST_HEAD_MS = 10000, NEXT_HEAD_MS = 30000, BODY_MS = 60000 };

enum state { STATE_IDLE, STATE_WORKING, STATE_CLOSING };

struct connection {
    struct connections *all;
    int fd;
    enum state state;
    GList link;
    struct task deadline;
};

static struct connection *find(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void set_state(struct connection *connection, enum state state)
{
    struct connections *all = connection->all;
    if (connection->state == STATE_IDLE)
        g_queue_unlink(&all->idle, &connection->link);
    all->working -= connection->state == STATE_WORKING;
    connection->state = state;
    all->working += state == STATE_WORKING;
    if (state == STATE_IDLE)
        g_queue_push_tail_link(&all->idle, &connection->link);
}

/* The library owns the descriptor, and closes it on seeing this. */
static void hang_up(void *context)
{
    struct connection *connection = context;
    set_state(connection, STATE_CLOSING);
    task_stop(&connection->deadline);
    shutdown(connection->fd, SHUT_RDWR);
}

void *connections_add(struct connections *all, struct MHD_Connection *connection)
{
    if (all->idle.length + all->working >= CONNECTIONS_MAX)
        hang_up(g_queue_peek_head(&all->idle));

    struct connection *added = g_new(struct connection, 1);
    *added = (struct connection){
        all,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        STATE_IDLE,
        { added }
    };
    g_queue_push_tail_link(&all->idle, &added->link);
    task_init(&added->deadline, hang_up, added);
    task_after(&added->deadline, FIRST_HEAD_MS);
    return added;
}

void connections_remove(void *socket_context)
{
    struct connection *connection = socket_context;
    set_state(connection, STATE_CLOSING);
    task_stop(&connection->deadline);
    g_free(connection);
}

bool connections_start_work(struct MHD_Connection *connection)
{
    struct connection *found = find(connection);
    if (found->state == STATE_CLOSING || found->all->working >= CONNECTIONS_WORKING_MAX)
        return false;
    set_state(found, STATE_WORKING);
    task_after(&found->deadline, BODY_MS);
    return true;
}

void connections_lift_deadline(struct MHD_Connection *connection)
{
    struct connection *found = find(connection);
    if (found->state == STATE_WORKING)
        task_stop(&found->deadline);
}

void connections_await_next(struct MHD_Connection *connection)
{
    struct connection *found = find(connection);
    if (found->state == STATE_CLOSING)
        return;
    set_state(found, STATE_IDLE);
    task_after(&found->deadline, NEXT_HEAD_MS);
}
