#include "service/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "kafka/admin.h"
#include "kafka/client.h"
#include "kafka/producer.h"
#include "service/group.h"
#include "service/intake.h"
#include "service/jobs.h"
#include "service/journal.h"
#include "service/metrics.h"
#include "service/overflow.h"
#include "service/release.h"
#include "service/targets.h"
#include "service/timekeeper.h"
#include "service/topics.h"

enum { STOP_POLL_MS = 20 };

/* Enough for correctness by itself: it assumes nothing about what the other timers have done. */
static void sweep(void *context)
{
    struct service *service = context;
    topics_check(service->topics);
    timekeeper_sweep(service->timekeeper);
    journal_sweep(service->journal);
    targets_sweep(service->targets);
    group_sweep(service->group);
    release_sweep(service->release);
    overflow_wake(service->overflow);
    db_shrink(service->db);
    service_check_store(service);
    task_after(&service->sweep, service->config->sweep_interval_ms);
}

static void watch_stop(void *context)
{
    struct service *service = context;
    if (group_has_left(service->group) && jobs_are_idle(service->jobs)) {
        service_end(service, SERVICE_STOPPED);
    } else if (clock_steady_ms() >= service->stop_deadline_ms) {
        log_warn("the broker did not answer within [retry] drain_timeout; nothing is lost, but the "
                 "last releases may be repeated");
        service_end(service, SERVICE_GAVE_UP);
    } else {
        task_after(&service->stop, STOP_POLL_MS);
    }
}

static void on_topics_checked(void *context)
{
    struct service *service = context;
    if (service->is_stopping)
        return;
    journal_start(service->journal);
    group_join(service->group);
}

static int open_parts(struct service *service, struct error *err)
{
    const struct config *config = service->config;
    service->db = db_open(config->store_path, config->store_max_bytes, err);
    service->backlog = service->db ? backlog_open(service->db, err) : NULL;
    service->admin = service->backlog ? admin_open(config, err) : NULL;
    service->producer = service->admin ? producer_open(config, err) : NULL;
    if (!service->producer)
        return -1;

    service->metrics = metrics_new();
    service->timekeeper = timekeeper_new(service);
    service->release = release_new(service);
    service->intake = intake_new(service);
    service->overflow = overflow_new(service);
    service->topics = topics_new(service, on_topics_checked);
    service->journal = journal_open(service, err);
    service->group = service->journal ? group_open(service, err) : NULL;
    if (!service->group)
        return -1;
    service->targets = targets_new(service);
    service->jobs = jobs_new(service);
    return db_check(service->db, err);
}

struct service *service_open(struct config *config, struct error *err)
{
    struct service *service = g_new0(struct service, 1);
    service->config = config;
    service->started_ms = clock_wall_ms();
    task_init(&service->sweep, sweep, service);
    task_init(&service->stop, watch_stop, service);

    if (open_parts(service, err) != 0) {
        bool is_corrupt = service->db && db_is_corrupt(service->db);
        if (!is_corrupt) {
            service_close(service);
            return NULL;
        }
        service->end = SERVICE_CORRUPT;
        return service;
    }

    const char *shortfall = kafka_shortfall(config);
    if (shortfall)
        log_warn("%s, and this is %s", shortfall, kafka_version());
    task_soon(&service->sweep);
    return service;
}

void service_stop(struct service *service)
{
    if (service->is_stopping)
        return;
    service->is_stopping = true;
    service->stop_deadline_ms = clock_steady_ms() + service->config->drain_timeout_ms;
    task_stop(&service->sweep);
    task_soon(&service->stop);
    group_leave(service->group);
}

void service_close(struct service *service)
{
    service->is_stopping = true;

    /* First, because it fails what is still on its way, and the parts hear of that. */
    producer_close(service->producer);
    admin_close(service->admin);
    journal_close(service->journal);
    jobs_free(service->jobs);
    overflow_free(service->overflow);
    group_close(service->group);
    topics_free(service->topics);
    timekeeper_free(service->timekeeper);
    intake_free(service->intake);
    release_free(service->release);
    targets_free(service->targets);
    metrics_free(service->metrics);
    backlog_close(service->backlog);
    db_close(service->db);
    task_stop(&service->sweep);
    task_stop(&service->stop);
    g_free(service);
}

void service_reload(struct service *service, struct config *fresh)
{
    GPtrArray *old = service->config->targets;
    service->config->targets = fresh->targets;
    fresh->targets = old;
    targets_reload(service->targets);
}

const char *service_unready_reason(const struct service *service)
{
    if (service->is_stopping)
        return "it is stopping";
    if (!topics_are_checked(service->topics))
        return "it has not reached the broker yet";
    if (!journal_is_current(service->journal))
        return "it has not read the state topic to its end yet";
    if (!group_is_member(service->group))
        return "it is joining its consumer group";
    return intake_pause_reason(service->intake);
}

void service_end(struct service *service, enum service_end end)
{
    if (service->end == SERVICE_RUNNING)
        service->end = end;
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

int service_store_failed(struct service *service, const struct error *err)
{
    if (service->metrics)
        service->metrics->store_failures++;
    if (db_is_corrupt(service->db))
        service_end(service, SERVICE_CORRUPT);
    else if (log_is_due(&service->store_logged_ms))
        log_error("%s; trying again, and Kafka keeps the records meanwhile", err->text);
    return -1;
}

int service_check_store(struct service *service)
{
    struct error err;
    return db_check(service->db, &err) == 0 ? 0 : service_store_failed(service, &err);
}

json_t *service_log_fields(const struct wrapper *wrapper)
{
    return json_pack("{s:o, s:o, s:o, s:I}", "id", json_text(wrapper->id), "request_id",
                     json_text(slice_cut(wrapper->request_id, WRAPPER_REQUEST_ID_MAX)), "topic",
                     json_text(slice_cut(wrapper_target(wrapper), FAILURE_TYPE_MAX)), "attempt",
                     (json_int_t)wrapper->attempt);
}
