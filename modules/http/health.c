/* /healthz, /readyz and /metrics. */
#include <inttypes.h>
#include <unistd.h>

#include "http/api.h"

static void send_text(struct request *request, unsigned status, const char *text)
{
    request_send(request, status, "text/plain; charset=utf-8", slice_of(text), NULL);
}

static void get_health(struct request *request)
{
    send_text(request, MHD_HTTP_OK, "ok\n");
}

static void get_readiness(struct request *request)
{
    const char *reason = node_unready_reason(request->node);
    g_autofree char *text = reason ? g_strdup_printf("not ready: %s\n", reason) : NULL;
    send_text(request, reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
              text ? text : "ready\n");
}

static void add_memory(GString *out)
{
    g_autofree char *statm = NULL;
    if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
        return;
    int64_t pages = g_ascii_strtoll(statm + strcspn(statm, " "), NULL, 10);
    g_string_append_printf(out,
                           "# HELP process_resident_memory_bytes Resident memory.\n"
                           "# TYPE process_resident_memory_bytes gauge\n"
                           "process_resident_memory_bytes %" PRId64 "\n",
                           pages * sysconf(_SC_PAGESIZE));
}

static void step_metrics(struct request *request)
{
    if (!waiting_count_step(request->state)) {
        request_step(request, step_metrics);
        return;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    query_metrics(request->node, request->state, out);
    add_memory(out);
    request_send(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                 slice_of_string(out), NULL);
}

static void get_metrics(struct request *request)
{
    api_count_waiting(request, COUNT_HEADS, step_metrics);
}

const struct endpoint health_routes[] = {
    { "GET", "/healthz", ROLE_NONE, get_health },
    { "GET", "/readyz", ROLE_NONE, get_readiness },
    { "GET", "/metrics", ROLE_NONE, get_metrics },
    { NULL },
};
