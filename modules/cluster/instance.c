#include "cluster/instance.h"

#include "base/counters.h"
#include "base/log.h"
#include "store/db.h"

void instance_end(struct instance *instance, enum instance_end end)
{
    if (instance->end == INSTANCE_RUNNING)
        instance->end = end;
    loop_break();
}

int instance_store_failed(struct instance *instance, const struct error *err)
{
    instance->counters->store_failures++;
    if (db_is_corrupt(instance->db))
        instance_end(instance, INSTANCE_CORRUPT);
    else if (log_is_due(&instance->store_logged_ms))
        log_error("%s; trying again, and Kafka keeps the records meanwhile", err->text);
    return -1;
}

int instance_check_store(struct instance *instance)
{
    struct error err;
    return db_check(instance->db, &err) == 0 ? 0 : instance_store_failed(instance, &err);
}
